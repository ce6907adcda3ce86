#!/usr/bin/env bash
# Runs the suite against $BASE, writes the job's summary, and exits as the run did.
set -uo pipefail

printed=$(mktemp)
dreamcheck run "$SUITE" --against "$BASE" --out "$OUT" ${BUDGET:+--budget "$BUDGET"} | tee "$printed"
status=$?

# The folder may hold an earlier run, so it is reported only if this one says that it wrote there.
if grep -q '^Report: ' "$printed"; then
  dreamcheck report "$OUT" --format md
elif ((status == 0)); then
  echo "The agent's notes are unchanged, so dreamcheck ran nothing."
else
  echo "dreamcheck could not start. The step's log says why."
fi >>"$GITHUB_STEP_SUMMARY"
rm "$printed"
exit "$status"
