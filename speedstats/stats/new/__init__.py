"""The statistical method, on plain arrays. docs/method.md explains it."""
