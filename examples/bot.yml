# For a project whose bot posts the figures. Copy it to .github/workflows/ on the default branch.
name: speedstats
on:
  workflow_run: { workflows: ["Build and test"], types: [completed] } # CHANGE: the workflow that posts
  schedule: [{ cron: "17 */3 * * *" }]
  workflow_dispatch:
  merge_group:
permissions: { contents: read, pull-requests: write, statuses: write }
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5 # the default branch, for speedstats.toml; never the pull request
      - uses: OWNER/speedstats@COMMIT # CHANGE: your copy, at a commit
        with: { webhook: "${{ secrets.SPEEDSTATS_WEBHOOK }}" }
