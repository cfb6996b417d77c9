"""One question to a module, answered as data and as plain sentences."""
