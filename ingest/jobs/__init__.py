"""The jobs, which alone join a source to the store, and their commands."""
