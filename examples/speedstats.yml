# Copy this to .github/workflows/ on the default branch, and change the two lines marked CHANGE.
name: speedstats

on:
  # The bot's comment cannot be the trigger: what the Actions token does starts no workflow.
  # `pull_request` cannot either, as a fork's run gets a read-only token. `workflow_run` has neither
  # limit. Nothing below checks out or runs the pull request's code.
  workflow_run:
    workflows: ["Build and test"] # CHANGE: the workflow that posts the figures
    types: [completed]
  # Only these two save the database, so that a run which a stranger started never writes the cache.
  schedule:
    - cron: "17 */3 * * *"
  workflow_dispatch:

permissions: {}

env:
  SPEEDSTATS_SOURCE: git+https://github.com/OWNER/speedstats@COMMIT # CHANGE: your copy, at a commit
  SPEEDSTATS_DB: .speedstats/speedstats.duckdb
  GH_TOKEN: ${{ github.token }}

jobs:
  keep-history:
    if: github.event_name != 'workflow_run'
    runs-on: ubuntu-latest
    concurrency: speedstats-history
    permissions:
      contents: read
      pull-requests: read
    steps:
      - uses: actions/checkout@v5 # for speedstats.toml, if there is one
        with: { sparse-checkout: speedstats.toml, sparse-checkout-cone-mode: false, persist-credentials: false }
      - run: pipx install "$SPEEDSTATS_SOURCE"
      - uses: actions/cache/restore@v4
        with: { path: .speedstats, key: speedstats-newest, restore-keys: speedstats- }
      - run: speedstats ingest "$GITHUB_REPOSITORY"
      - name: Tell the team
        env:
          WEBHOOK: ${{ secrets.SPEEDSTATS_WEBHOOK }}
        run: speedstats digest ${WEBHOOK:+--webhook "$WEBHOOK"} >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/cache/save@v4
        if: always() # a fetch that stopped halfway goes on from there
        with:
          path: .speedstats
          key: speedstats-${{ github.run_id }}-${{ github.run_attempt }}

  report:
    if: startsWith(github.event.workflow_run.event, 'pull_request') && github.event.workflow_run.conclusion != 'cancelled'
    runs-on: ubuntu-latest
    concurrency: speedstats-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}
    permissions:
      contents: read
      pull-requests: write
      statuses: write
    env:
      HEAD_SHA: ${{ github.event.workflow_run.head_sha }}
    steps:
      - uses: actions/checkout@v5
        with: { sparse-checkout: speedstats.toml, sparse-checkout-cone-mode: false, persist-credentials: false }
      - run: pipx install "$SPEEDSTATS_SOURCE"
      - uses: actions/cache/restore@v4
        with: { path: .speedstats, key: speedstats-newest, restore-keys: speedstats-, fail-on-cache-miss: true }
      - run: speedstats ingest "$GITHUB_REPOSITORY"
      - name: Post the verdict and check it
        # The event names no pull request for a fork, so it is found by its commit.
        run: |
          gh api --paginate "repos/$GITHUB_REPOSITORY/pulls?per_page=100" \
            --jq '.[] | select(.head.sha == env.HEAD_SHA) | "\(.number) \(any(.labels[]; .name == "expected slowdown"))"' |
          while read -r pr expected; do
            if [ "$expected" = true ]; then speedstats note --pr "$pr" --status expected; fi
            status=0
            speedstats report --pr "$pr" --post --check >>"$GITHUB_STEP_SUMMARY" || status=$?
            case $status in 0) state=success ;; 3) state=failure ;; *) state=error ;; esac
            gh api --silent "repos/$GITHUB_REPOSITORY/statuses/$HEAD_SHA" -f context=speedstats -f state="$state" \
              -f target_url="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
          done
        shell: bash
