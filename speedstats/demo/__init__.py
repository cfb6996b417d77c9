"""A simulated history whose truth is known."""
