"""Locations, credentials, object reads and conditional writes."""
