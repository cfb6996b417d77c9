"""One repository's history: its runs in order, their verdicts, its changes, and people's notes on them."""
