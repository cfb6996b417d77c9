"""Reads the files that people have: saved pages, pasted text and exports of GitHub's JSON."""
