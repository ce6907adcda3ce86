#!/bin/bash
# Merges the shards. It fails if a gate does, or if a shard is missing or unfinished.
#SBATCH --job-name=dreamcheck-merge
#SBATCH --mem=2G
#SBATCH --time=0:15:00
set -euo pipefail

out=$1 shards=$2
shift 2

# Named one by one, since a glob would pass over a shard that never started.
folders=()
for ((shard = 1; shard <= shards; shard++)); do
  folders+=("$out/shards/$shard")
done

rm -f "$out/report.json" "$out/report.txt"
# Exit codes 1 and 3 wait for the next line, so that a failed gate has both reports.
dreamcheck report "${folders[@]}" "$@" --json --output "$out/report.json" || [[ $? == [13] ]] || exit 2
dreamcheck report "${folders[@]}" "$@" --output "$out/report.txt"
