#!/bin/bash
# Submits a suite as a Slurm array of shards, and a job that merges them once they have all ended.
# The same command again resumes: finished trials are not run twice.
set -euo pipefail

if [[ $# -lt 3 || ! $3 =~ ^[1-9][0-9]*$ || $3 -lt 2 ]]; then
  echo "usage: [GATES='--baseline main'] $0 SUITE OUT SHARDS [options of dreamcheck run]" >&2
  echo "SHARDS is 2 or more." >&2
  exit 2
fi
suite=$1 out=$2 shards=$3
shift 3
read -ra gates <<< "${GATES:-}"
recipe=$(dirname "$0")

# With --parsable, sbatch prints ID or ID;CLUSTER.
submit() { sbatch --parsable --open-mode=append "$@" | cut -d ';' -f 1; }

mkdir -p "$out"
array=$(submit --array="1-$shards" --output="$out/shard-%a.log" "$recipe/shard.sbatch" "$suite" "$out" "$shards" "$@")
# Not afterok, under which one failed shard would leave the merge waiting for ever.
merge=$(submit --dependency="afterany:$array" --output="$out/merge.log" "$recipe/merge.sbatch" "$out" "$shards" "${gates[@]}")
echo "The shards are job $array. Job $merge will merge them into $out/report.txt and report.json."
