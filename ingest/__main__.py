"""`python -m ingest` is `speedstats ingest`."""

from ingest.jobs.command_line import ingest

ingest(prog_name="python -m ingest")
