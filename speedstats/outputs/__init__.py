"""Answers as HTML and Markdown: the parts of pages, and reports, digests and snapshots."""
