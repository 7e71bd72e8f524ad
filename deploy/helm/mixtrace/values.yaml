image:
  # Required: where you pushed the image that deploy/Containerfile builds.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The text of the experiment: --set-file experiment=sweep.toml
experiment: ""
# UTF-8 text files to put beside it, at most 250 kB with it: --set-file 'inputs.trace\.csv=trace.csv'
inputs: {}
# Instead of both, the path of an experiment on the volume, such as /data/sweep.toml.
experimentFile: ""

# The folder of the run, on the volume.
out: /data/run
# Holds the run back or pauses it, as while inputs are copied to the volume.
suspend: false
# text or json
logFormat: text

# The volume, mounted at /data. `helm uninstall` leaves it.
volume:
  existingClaim: ""
  size: 10Gi
  # By default, the cluster's. "-" asks for none.
  storageClass: ""
  accessMode: ReadWriteOnce

# A Secret of your own with tls.crt, tls.key and token. By default the chart makes one.
existingSecret: ""

coordinator:
  # More options of `mixtrace run`, such as [--replace] or [--set, seed=2].
  extraArgs: []
  # How long it stays after the run, to tell late workers that it is over.
  linger: 20s
  resources:
    requests: { cpu: 500m, memory: 1Gi }
  nodeSelector: {}
  tolerations: []
  affinity: {}

workers:
  # May be changed during the run.
  replicas: 2
  # Threads in each pod. Keep it equal to the CPUs requested.
  threads: 2
  # How long a worker waits for a coordinator before it gives up.
  patience: 10m
  resources:
    requests: { cpu: "2", memory: 1Gi }
  nodeSelector: {}
  tolerations: []
  affinity: {}

# A pod for `kubectl cp`, which needs the `tar` that the mixtrace image lacks.
files:
  enabled: false
  image: docker.io/library/busybox:1.37

# Null out the numbers where the cluster assigns them, as OpenShift does.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
