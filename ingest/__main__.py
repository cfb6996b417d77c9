"""`python -m ingest` is `speedstats ingest`."""

from ingest.cli import ingest

ingest(prog_name="python -m ingest")
