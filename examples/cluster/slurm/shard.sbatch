#!/bin/bash
# One shard, as a task of the array that submit.sh starts.
#SBATCH --job-name=dreamcheck-shard
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=4:00:00
#SBATCH --requeue
# Near the time limit, tell dreamcheck alone, so that it ends its trials itself.
#SBATCH --signal=B:TERM@60
set -euo pipefail

suite=$1 out=$2 shards=$3
shift 3

# The folder is named for the shard and not for the job, so a requeued or resubmitted job resumes it.
exec dreamcheck run "$suite" --shard "$SLURM_ARRAY_TASK_ID/$shards" --out "$out/shards/$SLURM_ARRAY_TASK_ID" "$@"
