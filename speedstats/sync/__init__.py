"""Shares result files and notes through a branch of a git remote."""
