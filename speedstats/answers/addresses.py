"""Addresses within the dashboard. The page's script adds the filters of the moment to each."""

from urllib.parse import urlencode

from speedstats.answers.facts import bare

FILTERS = ("repo", "model", "mode", "batch", "benchmark", "search", "runner", "first_pr", "last_pr", "dates")


def address(page: str, **query: object) -> str:
    return f"./{page}?{urlencode(query, doseq=True)}".removesuffix("?")


def patch_address(patch: str) -> str:
    return address("pull_request", **{"pr" if patch.startswith("#") else "commit": bare(patch)})


def benchmark_address(name: str) -> str:
    """`name` is a family's, or one of its benchmarks'."""
    return address("benchmark", benchmark=name)
