# shellcheck shell=bash
# What the tests on Slurm and on Kubernetes share.

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
repository=$(cd "$here/../.." && pwd)
test_name=$(basename "$0")

step() { echo "$test_name: $* (after $SECONDS s)"; }

fail() {
  echo "$test_name: FAILED: $*" >&2
  exit 1
}

skip() {
  echo "$test_name: SKIPPED, as this machine cannot host the cluster: $*"
  exit 0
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

# Makes a static binary at $1, unless MIXTRACE_STATIC names one.
static_binary() {
  if [[ -z ${MIXTRACE_STATIC:-} ]]; then
    (cd "$repository" && cargo rustc --quiet --locked --bin mixtrace -- -C target-feature=+crt-static -C strip=symbols)
  fi
  cp "${MIXTRACE_STATIC:-${CARGO_TARGET_DIR:-$repository/target}/debug/mixtrace}" "$1"
}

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
