"""Gives each part of a query's tree its names and types, and writes it as DuckDB SQL under generated names."""
