# The workflow that release 0.2.0 told people to copy. It must keep working.
name: benchmarks
on:
  push: { branches: [main] }
  pull_request:
  merge_group:
  schedule: [{ cron: "17 3 */3 * *" }] # GitHub evicts a cache that is unused for seven days
permissions: { contents: read, pull-requests: write, statuses: write }
concurrency: speedstats-${{ github.ref }}
jobs:
  measure:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: pytest --benchmark-json results.json # CHANGE: whatever writes your figures
      - uses: OWNER/speedstats@COMMIT # CHANGE: your copy, at a commit
        with: { results: results.json }
