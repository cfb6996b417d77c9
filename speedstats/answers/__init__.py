"""One question each, answered as data."""
