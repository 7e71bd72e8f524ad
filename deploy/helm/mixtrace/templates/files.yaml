{{- if .Values.files.enabled }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "mixtrace.name" . }}-files
  labels:
    {{- include "mixtrace.labels" . | nindent 4 }}
    app.kubernetes.io/component: files
spec:
  {{- include "mixtrace.pod" (list . .Values.coordinator) | nindent 2 }}
  terminationGracePeriodSeconds: 1
  containers:
    - name: files
      image: {{ .Values.files.image | quote }}
      {{- include "mixtrace.restricted" . | nindent 6 }}
      command: [sleep, "86400"]
      resources:
        requests: { cpu: 10m, memory: 32Mi }
      volumeMounts:
        - { name: data, mountPath: /data }
  volumes:
    - name: data
      persistentVolumeClaim: { claimName: {{ include "mixtrace.claim" . | quote }} }
{{- end }}
