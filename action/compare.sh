#!/usr/bin/env bash
# Runs the suite against $BASE, writes the job's summary, and exits as the run did.
set -uo pipefail

dreamcheck run "$SUITE" --against "$BASE" --out "$OUT" ${BUDGET:+--budget "$BUDGET"}
status=$?

if ((status != 2)) && [[ -f $OUT/log.jsonl ]]; then
  dreamcheck report "$OUT" --format md
elif ((status == 0)); then
  echo "The agent's notes are unchanged, so dreamcheck ran nothing."
else
  echo "dreamcheck could not start. The step's log says why."
fi >>"$GITHUB_STEP_SUMMARY"
exit "$status"
