"""The DuckDB instance, scans of Snapshots and the writing of files."""
