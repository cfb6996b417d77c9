# Posts the verdict on a fork's pull request, whose own job may not. Copy it to .github/workflows/ on the
# default branch, beside command.yml, results.yml or matrix.yml.
name: benchmarks of forks
on:
  workflow_run: { workflows: [benchmarks], types: [completed] }
permissions: { actions: read, contents: read, pull-requests: write, statuses: write }
jobs:
  gate:
    if: >
      github.event.workflow_run.event == 'pull_request'
      && github.event.workflow_run.head_repository.full_name != github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5 # the default branch, for speedstats.toml; never the pull request
      - uses: OWNER/speedstats@COMMIT # CHANGE: your copy, at a commit
        with: { forks: true }
