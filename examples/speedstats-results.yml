# For a project with no bot. Copy it to .github/workflows/.
name: benchmarks
on:
  push: { branches: [main] }
  pull_request:
  merge_group:
permissions: { contents: read, pull-requests: write, statuses: write }
concurrency: speedstats-${{ github.ref }} # two jobs at once would each save a history without the other's run
jobs:
  measure:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: pytest --benchmark-json results.json # CHANGE: whatever writes your figures
      - uses: OWNER/speedstats@COMMIT # CHANGE: your copy, at a commit
        with: { results: results.json }
