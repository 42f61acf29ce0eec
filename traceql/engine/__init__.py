"""Owns DuckDB: holds the loaded runs, installs the views and executes statements."""
