"""Builds the parts from a configuration, runs them and stops them in order."""
