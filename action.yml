name: speedstats
description: Judges a pull request's benchmarks, posts the report and sets the commit status `speedstats`.

inputs:
  command:
    description: A benchmark command to run by turns on the pull request and on its base. It needs no history.
  setup:
    description: With `command`, a command that prepares each side once, such as a build.
  results:
    description: This job's result files, folders or globs, with spaces between. With `command`, the file it writes.
  runner:
    description: The name to give this machine, whatever the files call it. In a matrix, the default is its values.
  jobs:
    description: How many jobs must report before the status can pass.
    default: "1"
  forks:
    description: On `workflow_run`, judge the figures that a fork's jobs uploaded.
    default: "false"
  strict:
    description: Also fail on "run again", on no baseline and on missing benchmarks.
    default: "false"
  webhook:
    description: A Slack-compatible address for the digest, which the default branch's jobs send.
  token:
    description: Writes pull requests, statuses and the branch speedstats-data.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with: { python-version: "3.11", update-environment: false }
    - name: Install speedstats
      shell: bash
      env:
        SPEEDSTATS_PYTHON: ${{ steps.python.outputs.python-path }}
      run: bash "$GITHUB_ACTION_PATH/action/python.sh" --install

    - id: keys
      name: Name this job's caches
      shell: bash
      env:
        MACHINE: ${{ inputs.runner }} ${{ toJSON(matrix) }}
        MEASURES: ${{ github.workflow }} ${{ github.job }} ${{ inputs.results }} ${{ inputs.command }}
      run: |
        rm -rf .speedstats # neither the checkout nor an earlier job on this machine may supply a history
        echo "runner=$(cksum <<<"$MACHINE" | tr ' ' x)" >>"$GITHUB_OUTPUT"
        echo "job=$(cksum <<<"$MACHINE $MEASURES" | tr ' ' x)" >>"$GITHUB_OUTPUT"

    # A failed restore looks like a miss. So a job that restored nothing saves under `speedstats-first-`, which is
    # tried last, and can never hide a longer history.
    - id: history
      name: Restore the history
      if: ${{ !inputs.command }}
      uses: actions/cache/restore@v5
      with:
        path: .speedstats
        key: speedstats-history-${{ steps.keys.outputs.runner }}-
        restore-keys: |
          speedstats-history-
          speedstats-first-${{ steps.keys.outputs.runner }}-
          speedstats-first-
    - name: Restore this job's last results
      if: inputs.results && !inputs.command
      uses: actions/cache/restore@v5
      with:
        path: .speedstats/speedstats.duckdb.pushes
        key: speedstats-results-${{ steps.keys.outputs.job }}-
        restore-keys: speedstats-pushes- # as release 0.2.0 named them
    - name: Download a fork's figures
      if: inputs.forks == 'true' && github.event_name == 'workflow_run'
      uses: actions/download-artifact@v7
      with:
        pattern: speedstats-*
        merge-multiple: true
        path: .speedstats/speedstats.duckdb.forward
        run-id: ${{ github.event.workflow_run.id }}
        github-token: ${{ inputs.token }}

    - id: gate
      name: Judge
      shell: bash
      env:
        SPEEDSTATS_PYTHON: ${{ steps.python.outputs.python-path }}
        GH_TOKEN: ${{ inputs.token }}
        GH_ENTERPRISE_TOKEN: ${{ inputs.token }}
        MATRIX: ${{ toJSON(matrix) }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_SETUP: ${{ inputs.setup }}
        INPUT_RESULTS: ${{ inputs.results }}
        INPUT_RUNNER: ${{ inputs.runner }}
        INPUT_JOBS: ${{ inputs.jobs }}
        INPUT_FORKS: ${{ inputs.forks }}
        INPUT_STRICT: ${{ inputs.strict }}
      run: >
        bash "$GITHUB_ACTION_PATH/action/python.sh" -m speedstats gate --db .speedstats/speedstats.duckdb
        >>"$GITHUB_STEP_SUMMARY"
    - name: Tell the team
      if: steps.gate.outputs.has-news && !strategy.job-index # of a matrix, only the first job
      shell: bash
      env:
        SPEEDSTATS_PYTHON: ${{ steps.python.outputs.python-path }}
        WEBHOOK: ${{ inputs.webhook }}
      run: >
        bash "$GITHUB_ACTION_PATH/action/python.sh" -m speedstats digest --db .speedstats/speedstats.duckdb
        ${WEBHOOK:+--webhook "$WEBHOOK"} >>"$GITHUB_STEP_SUMMARY"

    # No job that a stranger can start writes the history. A pull request's cache is seen by it alone.
    # If this runner's history was saved meanwhile, that stays, and the next job adds this job's results to it.
    - id: newest
      name: Look for a newer history
      if: always() && steps.gate.outputs.keeps-history
      uses: actions/cache/restore@v5
      with:
        path: .speedstats
        lookup-only: true
        key: speedstats-history-${{ steps.keys.outputs.runner }}-
    - name: Save the history
      if: >
        always() && steps.gate.outputs.keeps-history
        && (!steps.newest.outputs.cache-matched-key
        || steps.newest.outputs.cache-matched-key == steps.history.outputs.cache-matched-key)
      uses: actions/cache/save@v5
      with:
        path: .speedstats
        key: "speedstats-${{ steps.history.outputs.cache-matched-key && 'history' || 'first' }}-\
          ${{ steps.keys.outputs.runner }}-${{ steps.keys.outputs.job }}-${{ github.run_id }}-${{ github.run_attempt }}"
    - name: Save this job's last results
      if: >
        always() && inputs.results && !inputs.command
        && (steps.gate.outputs.keeps-history || github.event_name == 'pull_request')
      uses: actions/cache/save@v5
      with:
        path: .speedstats/speedstats.duckdb.pushes
        key: speedstats-results-${{ steps.keys.outputs.job }}-${{ github.run_id }}-${{ github.run_attempt }}
    - name: Upload a fork's figures
      if: >
        always() && github.event_name == 'pull_request'
        && github.event.pull_request.head.repo.full_name != github.repository
      continue-on-error: true # Enterprise Server lacks these artifacts
      uses: actions/upload-artifact@v6
      with:
        name: speedstats-${{ steps.keys.outputs.job }}
        path: .speedstats/speedstats.duckdb.forward
        include-hidden-files: true
        if-no-files-found: ignore
        overwrite: true
        retention-days: 7
