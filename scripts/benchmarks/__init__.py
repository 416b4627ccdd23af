"""Pivot over the wire beside its peers. docs/performance.md describes the method."""
