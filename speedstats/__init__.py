"""Performance history from the benchmark comments on pull requests."""
