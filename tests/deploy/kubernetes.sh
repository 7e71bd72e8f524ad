#!/bin/bash
# Runs a sweep through the image and the Helm chart on a one-node Kubernetes, which it starts in a
# network namespace with no route out. MIXTRACE names a static binary.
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
run_is() { kubectl exec "$(running "$1" coordinator)" -- /mixtrace status /data/run --json | holds "$2"; }
job_is() { kubectl get jobs "$(part "$1" "$2")" --output json | holds "any($3 for c in s['items'][0]['status']['conditions'])"; }
jobs_and_credentials() {
  kubectl get jobs,secret --selector=app.kubernetes.io/instance=sweep --output 'jsonpath={..metadata.uid}{..data}' | sha256sum
}

# Sets `pod` to a running pod of the component that has not been evicted.
evicted=none
has_new_pod() { pod=$(running "$1" "$2" | grep -vxF "$evicted"); }
evict() {
  evicted+=$'\n'$1
  echo "{\"apiVersion\": \"policy/v1\", \"kind\": \"Eviction\", \"metadata\": {\"name\": \"${1#pod/}\"}}" |
    kubectl create --raw "/api/v1/namespaces/study/pods/${1#pod/}/eviction" --filename - >/dev/null
}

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
copy_binary "$scratch/image/mixtrace"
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
cluster run "$here/chart.sh"

step "ten evictions of the worker, and ten of the coordinator"
add_volume spot
helm install spot "$chart" --values values.yaml --set-file "experiment=$here/sweep.toml" \
  --set 'workers.replicas=1,coordinator.extraArgs={--set=calibration.observations=100000}'
for component in worker coordinator; do
  for _ in {1..10}; do
    since=$SECONDS
    await has_new_pod spot "$component"
    # A Job that backs off takes 160 s at the fifth eviction.
    ((SECONDS - since < 150)) || fail "the $component was replaced after $((SECONDS - since)) s"
    evict "$pod"
  done
done
await run_is spot "any(w['tasks_done'] > 0 for w in s['workers'])"
helm uninstall spot

step "two workers"
add_volume sweep
# As much as values may hold, in a form that does not compress.
python3 -c 'import base64, random; print(base64.b85encode(random.Random(1).randbytes(199_000)).decode())' >ballast
helm install sweep "$chart" --values values.yaml --set-file "experiment=$here/sweep.toml,inputs.ballast=ballast" \
  --set podSecurityContext.runAsGroup=null
await run_is sweep "sum(w['tasks_done'] > 0 for w in s['workers']) == 2"

step "a worker and then the coordinator are deleted"
kubectl delete "$(running sweep worker | sed -n 1p)" >/dev/null
run_is sweep "0 < s['tasks_done'] < s['tasks_expected']" || fail "the run is not part-way"
kubectl delete "$(running sweep coordinator)" >/dev/null

step "the workers are scaled to four"
before=$(jobs_and_credentials)
helm upgrade sweep "$chart" --reuse-values --set workers.replicas=4
[[ $(jobs_and_credentials) == "$before" ]] || fail "the upgrade changed the Jobs or the credentials"
await run_is sweep "s['tasks_reused'] > 0 and sum(w['tasks_done'] > 0 for w in s['workers']) == 4"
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
