name: speedstats
description: Judges a pull request's benchmarks, posts the report and sets the commit status `speedstats`.

inputs:
  results:
    description: This job's result files, folders or globs, with spaces between. A bot's figures need none.
  runner:
    description: The name of the machine that measured, if the files have none.
  strict:
    description: Also fail on "run again", on no baseline and on missing benchmarks.
    default: "false"
  webhook:
    description: A Slack-compatible address for the digest, which the default branch's jobs send.
  token:
    description: Reads contents, and writes pull requests and statuses.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with: { python-version: "3.12", update-environment: false }
    - name: Install speedstats
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: '"$PYTHON" -P -m pip install --quiet --upgrade --target "$RUNNER_TEMP/speedstats" "$GITHUB_ACTION_PATH"'

    - name: Restore the history
      uses: actions/cache/restore@v5
      with:
        path: .speedstats
        key: speedstats-history-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: speedstats-history-
    - name: Restore this pull request's earlier results
      if: inputs.results && github.event_name == 'pull_request'
      uses: actions/cache/restore@v5
      with:
        path: .speedstats/speedstats.duckdb.pushes
        key: speedstats-pushes-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: speedstats-pushes-

    - id: gate
      name: Judge
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        PYTHONPATH: ${{ runner.temp }}/speedstats
        GH_TOKEN: ${{ inputs.token }}
        GH_ENTERPRISE_TOKEN: ${{ inputs.token }}
        INPUT_RESULTS: ${{ inputs.results }}
        INPUT_RUNNER: ${{ inputs.runner }}
        INPUT_STRICT: ${{ inputs.strict }}
      run: '"$PYTHON" -P -m speedstats gate --db .speedstats/speedstats.duckdb >>"$GITHUB_STEP_SUMMARY"'
    - name: Tell the team
      if: steps.gate.outputs.keeps-history
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        PYTHONPATH: ${{ runner.temp }}/speedstats
        WEBHOOK: ${{ inputs.webhook }}
      run: >
        "$PYTHON" -P -m speedstats digest --db .speedstats/speedstats.duckdb
        ${WEBHOOK:+--webhook "$WEBHOOK"} >>"$GITHUB_STEP_SUMMARY"

    # No job that a stranger can start writes the history. A pull request's cache is seen by it alone.
    - name: Save the history
      if: always() && steps.gate.outputs.keeps-history
      uses: actions/cache/save@v5
      with:
        path: .speedstats
        key: speedstats-history-${{ github.run_id }}-${{ github.run_attempt }}
    - name: Save this pull request's results
      if: always() && inputs.results && github.event_name == 'pull_request'
      uses: actions/cache/save@v5
      with:
        path: .speedstats/speedstats.duckdb.pushes
        key: speedstats-pushes-${{ github.run_id }}-${{ github.run_attempt }}
