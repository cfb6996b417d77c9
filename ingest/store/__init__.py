"""The DuckDB file: what was seen is kept raw, and runs are derived from it."""

from ingest.store.writer import save

__all__ = ["save"]
