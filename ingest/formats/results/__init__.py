"""Reads result files. One stored file is one run; `ingest/files` splits a history into such files."""
