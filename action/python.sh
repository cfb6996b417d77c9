#!/usr/bin/env bash
# Runs the action's own Python with the given arguments, or with --install sets it up. It leaves the job's
# Python alone. In a container only the runner's variables hold the right paths, so it uses no `runner.temp`.
set -euo pipefail

venv=$RUNNER_TEMP/speedstats
case ${RUNNER_OS:-} in
  Windows) python=$venv/Scripts/python ;;
  *) python=$venv/bin/python ;;
esac

# On a self-hosted runner or in a container, Python is not where it was built, and cannot find its library.
export JOB_LIBRARY_PATH=${LD_LIBRARY_PATH:-}
LD_LIBRARY_PATH=$(dirname "$SPEEDSTATS_PYTHON")/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export LD_LIBRARY_PATH

if [[ $1 == --install ]]; then
  "$SPEEDSTATS_PYTHON" -I -m venv --clear "$venv"
  exec "$python" -I -m pip install --quiet --disable-pip-version-check \
    --constraint "$GITHUB_ACTION_PATH/action/constraints.txt" "$GITHUB_ACTION_PATH"
fi

# In a container another user owns the checkout, and git would refuse to read it.
count=${GIT_CONFIG_COUNT:-0}
export "GIT_CONFIG_KEY_$count=safe.directory" "GIT_CONFIG_VALUE_$count=$GITHUB_WORKSPACE"
export GIT_CONFIG_COUNT=$((count + 1))
exec "$python" -I "$@"
