# Keeps a history of each push, and judges pull requests against it. Copy it to .github/workflows/.
name: benchmarks
on:
  push: { branches: [main, "release/**"] }
  pull_request:
  merge_group:
# Only a push writes contents, and only the branch speedstats-data.
permissions: { contents: write, pull-requests: write, statuses: write }
jobs:
  measure:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - run: python -m pytest --benchmark-json results.json # CHANGE: whatever writes your figures
      - uses: OWNER/speedstats@COMMIT # CHANGE: your copy, at a commit
        with: { results: results.json, runner: ubuntu-latest }
