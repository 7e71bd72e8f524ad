#!/bin/bash
# Runs a sweep through deploy/slurm on a Slurm of three nodes, which it starts on loopback.
set -euo pipefail
# shellcheck source=tests/deploy/common.sh
source "$(dirname "$0")/common.sh"

need_root_and_apt
getent ahostsv4 "$(hostname)" | grep -q '^127\.' || skip "its host name must resolve to loopback"

scratch=$(mktemp -d)
# munged insists that everyone can reach its socket.
chmod 711 "$scratch"
work="$scratch/a user's folder"
out="$work/the run"
export SLURM_TEST_DIR=$scratch/cluster SLURM_CONF=$scratch/cluster/slurm.conf
export MIXTRACE="$work/mix trace" MIXTRACE_LISTEN=127.0.0.1:0

tear_down() {
  local status=$?
  ((status == 0)) || tail -n 40 "$work"/slurm-*.out || true
  "$here/clusters/slurm.sh" down
  rm -rf "$scratch"
}
trap tear_down EXIT

run_is() { "$MIXTRACE" status "$out" --json | holds "$1"; }
has_left_the_queue() { [[ -z $(squeue --noheader) ]]; }
job_has() { scontrol show job "$1" | grep -qw "$2"; }
no_process_is_left() { ! pgrep -f "$scratch/a user" >/dev/null; }

mkdir "$work"
copy_binary "$MIXTRACE"
cd "$work"
cp "$here/sweep.toml" "the sweep.toml"
step "the local run"
"$MIXTRACE" run "the sweep.toml" --out local --quiet >/dev/null
# One CPU for all nodes stretches the run, so that the steps below come part-way on any machine.
cpu=$(sed -n 's/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' /proc/self/status)
taskset --cpu-list "$cpu" "$here/clusters/slurm.sh" up >/dev/null

step "bad input fails the job at once"
job=$(sbatch --parsable "$repository/deploy/slurm/run.sbatch" "the sweep.toml" bad --set network.mixs=3)
await has_left_the_queue
job_has "$job" ExitCode=2:0 || fail "bad input did not give exit status 2"
job_has "$job" Restarts=0 || fail "bad input was tried again"

step "a cancelled job leaves nothing behind"
job=$(sbatch --parsable --nodes=2 "$repository/deploy/slurm/run.sbatch" "the sweep.toml" "$work/cancelled")
await grep -q 'joined the run' "slurm-$job.out"
scancel "$job"
await has_left_the_queue
no_process_is_left || fail "a process outlived the cancelled job"

step "a worker on each of three nodes"
job=$(SLURM_OOM_KILL_STEP=1 sbatch --parsable --nodes=3 --cpus-per-task=1 "$repository/deploy/slurm/run.sbatch" "the sweep.toml" "$out")
await run_is "sorted(w['name'][:2] for w in s['workers'] if w['tasks_done']) == ['n1', 'n2', 'n3']"
srun=$(pgrep --oldest --full "^srun .*$scratch/")
grep -qzx SLURM_OOM_KILL_STEP=0 "/proc/$srun/environ" || fail "one worker's lack of memory could end them all"

step "the warning before the time limit requeues the job"
scancel --batch --signal=USR1 "$job"
await job_has "$job" Restarts=1
run_is "s['state'] == 'stopped' and 0 < s['tasks_done'] < s['tasks_expected']" || fail "it did not stop part-way"
no_process_is_left || fail "a process outlived the requeued job"

step "an array joins the resumed run"
array=$(sbatch --parsable --array=1-2 --cpus-per-task=1 "$repository/deploy/slurm/workers.sbatch" "$out")
await has_left_the_queue
for id in "$job" "${array}_1" "${array}_2"; do
  job_has "$id" JobState=COMPLETED || fail "job $id did not complete"
done
for element in 1 2; do
  grep -q 'the run is over tasks=[1-9]' "slurm-${array}_$element.out" || fail "array element $element did no task"
done
run_is "s['state'] == 'finished' and s['tasks_reused'] > 0" || fail "the run did not resume"
no_process_is_left || fail "a process outlived its job"
same_results local "$out"
step "passed"
