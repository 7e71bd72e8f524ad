# With no `completions` this Job is a work queue: once a worker exits 0, which it does only when the
# run is over, no more are started.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "mixtrace.name" . }}-worker-{{ include "mixtrace.attempt" . }}
  labels:
    {{- include "mixtrace.labels" . | nindent 4 }}
    app.kubernetes.io/component: worker
spec:
  suspend: {{ .Values.suspend }}
  parallelism: {{ .Values.workers.replicas }}
  # A few workers may lose the coordinator for good. If they all do, the Job ends.
  backoffLimit: {{ add .Values.workers.replicas 2 }}
  podFailurePolicy:
    rules:
      {{- include "mixtrace.retryInterruptions" . | nindent 6 }}
      # The coordinator ends the run if one task keeps killing its workers.
      - action: Ignore
        onExitCodes: { operator: In, values: [134, 137, 139] }
      - action: FailJob
        onExitCodes: { operator: In, values: [2] }
  template:
    metadata:
      labels:
        {{- include "mixtrace.labels" . | nindent 8 }}
        app.kubernetes.io/component: worker
    spec:
      {{- include "mixtrace.pod" (list . .Values.workers) | nindent 6 }}
      containers:
        - name: worker
          {{- include "mixtrace.container" . | nindent 10 }}
          args:
            - worker
            - --connect={{ include "mixtrace.name" . }}-coordinator:7411
            - --tls-cert=/credentials/tls.crt
            - --token-file=/credentials/token
            - --threads={{ .Values.workers.threads }}
            - --patience={{ .Values.workers.patience }}
          resources: {{ toJson .Values.workers.resources }}
          volumeMounts:
            - { name: credentials, mountPath: /credentials, readOnly: true }
      volumes:
        - name: credentials
          secret:
            secretName: {{ include "mixtrace.secret" . | quote }}
            defaultMode: 0440
            items: [{ key: tls.crt, path: tls.crt }, { key: token, path: token }]
