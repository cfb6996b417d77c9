"""Reads the JSON that benchmark tools write. One stored file is one run; `ingest/files` splits a history."""
