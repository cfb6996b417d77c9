"""Talks to GitHub's REST API: fetches a repository's history, and posts the report."""
