"""Numbers in, numbers out: no frames, no pull requests, no English."""
