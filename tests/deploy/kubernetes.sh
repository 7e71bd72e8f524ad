#!/bin/bash
# Runs a sweep through the image and the Helm chart on a one-node Kubernetes, which it starts in a
# network namespace with no route out.
set -euo pipefail
# shellcheck source=tests/deploy/common.sh
source "$(dirname "$0")/common.sh"

need_root_and_apt
command -v micromamba >/dev/null || skip "it needs micromamba, to install Kubernetes from conda-forge"
[[ -d /sys/fs/cgroup/memory ]] || skip "it needs cgroup v1"
unshare --net --mount --pid --cgroup --fork true || skip "it needs to make namespaces"

scratch=$(mktemp -d)
chart=$repository/deploy/helm/mixtrace
export K8S_TEST_DIR=$scratch/cluster HELM_CACHE_HOME=$scratch/helm HELM_CONFIG_HOME=$scratch/helm

cluster() { "$here/clusters/kubernetes.sh" "$@"; }
kubectl() { cluster run kubectl --namespace study "$@"; }
helm() { cluster run helm --namespace study "$@" >/dev/null; }

tear_down() {
  local status=$?
  if ((status != 0)); then
    kubectl get jobs,pods || true
    kubectl logs --selector app.kubernetes.io/name=mixtrace --prefix --tail 20 || true
  fi
  cluster down
  rm -rf --one-file-system "$scratch"
}
trap tear_down EXIT

# The selector of a release's component.
part() { echo "--selector=app.kubernetes.io/instance=$1,app.kubernetes.io/component=$2"; }
running() { kubectl get pods "$(part "$1" "$2")" --field-selector status.phase=Running --output name; }
run_is() { kubectl exec "$(running sweep coordinator)" -- /mixtrace status /data/run --json | holds "$1"; }
job_is() { kubectl get jobs "$(part "$1" "$2")" --output json | holds "any($3 for c in s['items'][0]['status']['conditions'])"; }
credentials() { kubectl get secret sweep --output 'jsonpath={.data}' | sha256sum; }

# A volume for the claim of the release $1.
add_volume() {
  install -d -o 65532 -g 65532 "$scratch/volumes/$1"
  kubectl apply --filename - >/dev/null <<YAML
apiVersion: v1
kind: PersistentVolume
metadata: { name: $1 }
spec:
  capacity: { storage: 10Gi }
  accessModes: [ReadWriteOnce]
  claimRef: { namespace: study, name: $1 }
  hostPath: { path: $scratch/volumes/$1 }
YAML
}

build_images() {
  cp "$repository"/LICENSE-* image/
  cluster run buildah bud --quiet --pull-never --network none --build-arg BINARY=prebuilt \
    --file "$repository/deploy/Containerfile" --tag localhost/mixtrace:test image >/dev/null
  cluster load localhost/mixtrace:test
  # In place of the public busybox image, which cannot be pulled here.
  apt-get download -qq busybox-static 2>/dev/null || { apt-get update -qq && apt-get download -qq busybox-static; }
  dpkg-deb --extract busybox-static*.deb package
  mkdir -p busybox/bin
  find package -type f -path '*/bin/busybox' -exec cp {} busybox/bin/ \;
  for tool in sleep tar test; do ln -s busybox "busybox/bin/$tool"; done
  printf 'FROM scratch\nCOPY bin /bin\n' >busybox/Containerfile
  cluster run buildah bud --quiet --pull-never --network none --tag localhost/busybox:test busybox >/dev/null
  cluster load localhost/busybox:test
}

mkdir "$scratch/image"
static_binary "$scratch/image/mixtrace"
cd "$scratch"
step "the local run"
image/mixtrace run "$here/sweep.toml" --out local --quiet >/dev/null
cluster up >/dev/null
build_images
kubectl create namespace study >/dev/null
kubectl label namespace study pod-security.kubernetes.io/enforce=restricted >/dev/null
cat >values.yaml <<'YAML'
image: { repository: localhost/mixtrace, tag: test, pullPolicy: Never }
files: { image: localhost/busybox:test }
coordinator: { linger: 10s, resources: { requests: { cpu: 50m, memory: 64Mi } } }
workers:
  threads: 1
  # The limit stretches the run, so that the faults below come part-way on any machine.
  resources: { requests: { cpu: 50m, memory: 64Mi }, limits: { cpu: 200m } }
YAML
helm lint --strict "$chart" --values values.yaml --set-file "experiment=$here/sweep.toml"

step "two workers"
add_volume sweep
helm install sweep "$chart" --values values.yaml --set-file "experiment=$here/sweep.toml"
await run_is "sum(w['tasks_done'] > 0 for w in s['workers']) == 2"

step "a worker and then the coordinator are deleted"
kubectl delete "$(running sweep worker | sed -n 1p)" >/dev/null
run_is "0 < s['tasks_done'] < s['tasks_expected']" || fail "the run is not part-way"
kubectl delete "$(running sweep coordinator)" >/dev/null

step "the workers are scaled to four"
before=$(credentials)
helm upgrade sweep "$chart" --reuse-values --set workers.replicas=4
[[ $(credentials) == "$before" ]] || fail "the upgrade changed the credentials"
await run_is "s['tasks_reused'] > 0 and sum(w['tasks_done'] > 0 for w in s['workers']) == 4"
await job_is sweep coordinator "c['type'] == 'Complete'"
await job_is sweep worker "c['type'] == 'Complete'"
[[ -z $(running sweep worker) ]] || fail "a worker outlived the run"

step "the results are copied out"
helm upgrade sweep "$chart" --reuse-values --set files.enabled=true
kubectl wait --for=condition=Ready --timeout=10m pod/sweep-files >/dev/null
kubectl cp sweep-files:/data/run copied >/dev/null
same_results local copied

step "bad input on the volume fails the Job at once"
add_volume trace
printf 'kind = "infer"\n[network]\nmixes = 1\nmix = { kind = "threshold", threshold = 2 }\n' >infer.toml
printf '[routing]\nlength = { min = 1, max = 1 }\n[traffic]\ntrace = "trace.csv"\n' >>infer.toml
printf 'time,from,to\r\n1,ann,M0\r\n2,bob,M0\r\n3,M0,cy\r\n3,M0,di\r\n' >trace.csv
sed 's/threshold = 2/threshold = "two"/' infer.toml >bad.toml
helm install trace "$chart" --values values.yaml --set experimentFile=/data/bad.toml,suspend=true,files.enabled=true
kubectl wait --for=condition=Ready --timeout=10m pod/trace-files >/dev/null
kubectl cp bad.toml trace-files:/data/
helm upgrade trace "$chart" --reuse-values --set suspend=false
await job_is trace coordinator "c['type'] == 'Failed' and c['reason'] == 'PodFailurePolicy'"
kubectl get pods "$(part trace coordinator)" --output json |
  holds "[p['status']['containerStatuses'][0]['state']['terminated']['exitCode'] for p in s['items']] == [2]" ||
  fail "bad input did not end the first pod with status 2"

step "an upgrade runs the mended experiment, with its input from values"
helm upgrade trace "$chart" --reuse-values --set experimentFile= --set-file 'experiment=infer.toml,inputs.trace\.csv=trace.csv'
await job_is trace coordinator "c['type'] == 'Complete'"
await job_is trace worker "c['type'] == 'Complete'"
image/mixtrace run infer.toml --out local-trace --quiet >/dev/null
same_results local-trace volumes/trace/run
step "passed"
