"""The DuckDB file: what was seen is kept raw, and runs are derived from it."""
