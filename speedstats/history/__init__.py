"""One repository's frames: its runs, its main line, and what the statistics make of them."""
