#!/bin/bash
# Adds a worker to a run for each element of a job array. They end when the run does.
#
#   sbatch --array=1-50 --cpus-per-task=8 --time=4:00:00 workers.sbatch DIR [OPTION]...
#
# Options go to `mixtrace worker`. MIXTRACE and MIXTRACE_SIF are as in run.sbatch.
#
#SBATCH --job-name=mixtrace-worker
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

if (($# < 1)); then
  echo "usage: sbatch --array=1-N [SBATCH OPTION]... workers.sbatch DIR [OPTION]..." >&2
  exit 2
fi
mixtrace=("${MIXTRACE:-mixtrace}")
[[ -z ${MIXTRACE_SIF:-} ]] || mixtrace=(apptainer exec "$MIXTRACE_SIF" /mixtrace)

name=$SLURMD_NODENAME/${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}_${SLURM_ARRAY_TASK_ID:-0}
exec "${mixtrace[@]}" worker --threads "$SLURM_CPUS_ON_NODE" --name "$name" --join "$@"
