# A worker exits 0 only when the run is over.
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
  # A worker that gave up or was refused ends the Job. One that a task killed starts again, and the
  # coordinator ends the run if that goes on.
  {{- include "mixtrace.restarts" (dict "operator" "In" "values" (list 1 2)) | nindent 2 }}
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
