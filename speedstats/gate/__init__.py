"""The gate: from an event of GitHub Actions to a comment and a commit status."""
