"""Makers of Snapshots."""
