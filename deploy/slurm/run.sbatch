#!/bin/bash
# Runs an experiment with a worker on each node of the job. Before the time limit it stops, requeues
# itself and later resumes.
#
#   sbatch --nodes=4 --cpus-per-task=32 --time=12:00:00 run.sbatch EXPERIMENT.toml DIR [OPTION]...
#
# Options go to `mixtrace run`. From the environment:
#   MIXTRACE          the binary (default: mixtrace, on the PATH)
#   MIXTRACE_SIF      an Apptainer image to use instead
#   MIXTRACE_LISTEN   where the coordinator listens (default: every address, any free port)
#
#SBATCH --job-name=mixtrace
#SBATCH --ntasks-per-node=1
#SBATCH --signal=B:USR1@60
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

if (($# < 2)); then
  echo "usage: sbatch [SBATCH OPTION]... run.sbatch EXPERIMENT.toml DIR [OPTION]..." >&2
  exit 2
fi
experiment=$1 out=$2
shift 2
mixtrace=("${MIXTRACE:-mixtrace}")
[[ -z ${MIXTRACE_SIF:-} ]] || mixtrace=(apptainer exec "$MIXTRACE_SIF" /mixtrace)

# From Slurm 24.11 a cluster can end a step on all nodes once one of its tasks runs out of memory.
export SLURM_OOM_KILL_STEP=0

coordinator='' workers='' out_of_time=''

is_running() { [[ -n $1 ]] && kill -0 "$1" 2>/dev/null; }

# Repeats a command until the process $1 has ended, as a signal can come too early to be heard.
stop() {
  while is_running "$1"; do
    "${@:2}" 2>/dev/null || true
    for _ in {1..20}; do is_running "$1" && sleep 0.1; done
  done
  return 0
}

stop_coordinator() { stop "$coordinator" kill "$coordinator"; }

# A signal to srun itself would kill only the shells below, and some clusters would then lose the workers.
stop_workers() { stop "$workers" scancel --quiet --signal=TERM "$SLURM_JOB_ID"; }

# Runs on each node. A worker that is killed, as for lack of memory, starts again.
# shellcheck disable=SC2317,SC2329 # srun calls it
keep_working() {
  trap 'kill $! 2>/dev/null; wait; exit 0' TERM
  while :; do
    "$@" --threads "$SLURM_CPUS_ON_NODE" --name "$SLURMD_NODENAME/$SLURM_JOB_ID" &
    wait $!
    local status=$?
    ((status > 128)) || return "$status"
    sleep 5 &
    wait $!
  done
}

trap 'stop_coordinator; stop_workers' EXIT
trap 'exit 75' TERM
trap 'out_of_time=1' USR1

"${mixtrace[@]}" run "$experiment" --out "$out" --workers 0 --listen "${MIXTRACE_LISTEN:-0.0.0.0:0}" "$@" &
coordinator=$!

while is_running "$coordinator" && [[ -z $out_of_time ]]; do
  if [[ -z $workers ]]; then
    # Until then the file may be that of a finished run, which would send the workers home.
    if grep -qs '"over": false' "$out/join.json"; then
      srun --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --export=ALL \
        ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} --kill-on-bad-exit=0 --wait=0 \
        bash -c "$(declare -f keep_working); keep_working \"\$@\"" worker "${mixtrace[@]}" worker --join "$out" &
      workers=$!
    fi
  elif ! is_running "$workers" && ! wait "$workers" && [[ -z $out_of_time ]]; then
    echo "run.sbatch: every worker has ended and the run has not; their messages are above" >&2
    exit 1
  fi
  sleep 0.5
done

stop_coordinator
status=0
wait "$coordinator" || status=$?
if ((status <= 3)); then
  # The run is over and the workers know, so they end by themselves.
  for _ in {1..50}; do is_running "$workers" && sleep 0.1; done
elif [[ -n $out_of_time ]]; then
  stop_workers
  echo "run.sbatch: the time limit is near; requeueing job $SLURM_JOB_ID" >&2
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
