# shellcheck shell=bash
# What the tests on Slurm and on Kubernetes share.

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck disable=SC2034 # the scripts that source this use it
repository=$(cd "$here/../.." && pwd)
test_name=$(basename "$0")
binary=${MIXTRACE:+$(realpath "$MIXTRACE")}

step() { echo "$test_name: $* (after $SECONDS s)"; }

fail() {
  echo "$test_name: FAILED: $*" >&2
  exit 1
}

skip() {
  echo "$test_name: SKIPPED, as this machine cannot host the cluster: $*"
  exit 77
}

need_root_and_apt() {
  [[ $(id -u) == 0 ]] || skip "it needs root"
  command -v apt-get >/dev/null || skip "it needs Debian's or Ubuntu's packages"
}

# Waits until the command succeeds.
await() {
  local deadline=$((SECONDS + 600))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "timed out: $*"
    sleep 0.3
  done
}

# Copies the binary under test, which MIXTRACE names, to $1.
copy_binary() { cp "${binary:?set MIXTRACE to the binary, or use .ci/run}" "$1"; }

# Whether a Python expression holds of `s`, the output of `status --json` on standard input.
holds() { python3 -c "import json, sys; s = json.load(sys.stdin); sys.exit(not ($1))"; }

# Fails unless the two run folders hold the same tables and summary.
same_results() {
  local file
  [[ $(cd "$1" && echo ./*.csv) == $(cd "$2" && echo ./*.csv) ]] || fail "$1 and $2 have different tables"
  for file in "$1"/*.csv "$1/summary.json"; do
    cmp "$file" "$2/$(basename "$file")" || fail "$(basename "$file") differs from that of the local run"
  done
}
