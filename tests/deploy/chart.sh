#!/bin/bash
# What the Helm chart renders and refuses. It needs Helm, and no cluster.
set -euo pipefail
# shellcheck source=tests/deploy/common.sh
source "$(dirname "$0")/common.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chart=$repository/deploy/helm/mixtrace
values=(--set image.repository=mixtrace --set-file "experiment=$here/sweep.toml")

render() { helm template sweep "$chart" --kube-version 1.31.0 "${values[@]}" "$@"; }
attempt() { render "$@" | grep mixtrace/attempt | sort -u; }
refuses() { ! render "${@:2}" >"$scratch/said" 2>&1 && grep -q "$1" "$scratch/said"; }

helm lint --quiet --strict "$chart" --kube-version 1.31.0 "${values[@]}"

printf 'sender,receiver\r\nzoë,<名前>\r\n' >"$scratch/text"
gzip --keep "$scratch/text"
seq 100000 >"$scratch/large"
render --set-file "inputs.log=$scratch/text" | grep -F "$(base64 <"$scratch/text")" >/dev/null || fail "an input was changed"
refuses "not UTF-8" --set-file "inputs.log=$scratch/text.gz" || fail "gzip was taken as a value"
refuses "put them on the volume" --set-file "inputs.log=$scratch/large" || fail "a large input was taken as a value"

[[ $(attempt --set workers.replicas=9,podSecurityContext.unset=null) == "$(attempt)" ]] || fail "scaling replaces the Jobs"
[[ $(attempt --set workers.threads=9) != "$(attempt)" ]] || fail "a changed pod keeps its Job"
step "passed"
