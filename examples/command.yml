# Measures each pull request against its base, by turns on one machine. It needs no history.
# Copy it to .github/workflows/.
name: benchmarks
on:
  pull_request:
  merge_group:
permissions: { contents: read, pull-requests: write, statuses: write }
jobs:
  measure:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: OWNER/speedstats@COMMIT # CHANGE: your copy, at a commit
        with:
          command: python -m pytest --benchmark-json results.json # CHANGE: whatever writes your figures
          results: results.json
