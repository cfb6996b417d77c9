# Like results.yml, with one comment and one status for all jobs of a matrix. Copy it to .github/workflows/.
name: benchmarks
on:
  push: { branches: [main, "release/**"] }
  pull_request:
  merge_group:
permissions: { contents: write, pull-requests: write, statuses: write }
jobs:
  measure:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false # or one slower job cancels the others
      matrix: { python: ["3.12", "3.13"] }
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-python@v6
        with: { python-version: "${{ matrix.python }}" }
      - run: python -m pytest --benchmark-json results.json # CHANGE: whatever writes your figures
      - uses: OWNER/speedstats@COMMIT # CHANGE: your copy, at a commit
        with:
          results: results.json
          runner: Python ${{ matrix.python }}
          jobs: ${{ strategy.job-total }}
