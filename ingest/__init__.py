"""Gets comments from GitHub or from files, parses them, and owns the database file."""
