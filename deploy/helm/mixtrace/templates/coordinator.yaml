{{- if eq (empty .Values.experiment) (empty .Values.experimentFile) }}
{{- fail "give either --set-file experiment=FILE or --set experimentFile=/data/FILE" }}
{{- end }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "mixtrace.name" . }}-coordinator-{{ include "mixtrace.attempt" . }}
  labels: {{- include "mixtrace.coordinatorLabels" . | nindent 4 }}
spec:
  suspend: {{ .Values.suspend }}
  parallelism: 1
  # An error, bad input, results that failed their own check or a lack of memory: another try would end the same.
  {{- include "mixtrace.restarts" (dict "operator" "NotIn" "values" (list 0)) | nindent 2 }}
  template:
    metadata:
      labels: {{- include "mixtrace.coordinatorLabels" . | nindent 8 }}
    spec:
      {{- include "mixtrace.pod" (list . .Values.coordinator) | nindent 6 }}
      containers:
        - name: coordinator
          {{- include "mixtrace.container" . | nindent 10 }}
          args:
            - run
            - {{ .Values.experimentFile | default "/experiment/experiment.toml" | quote }}
            - {{ printf "--out=%s" .Values.out | quote }}
            - --workers=0
            - --listen=0.0.0.0:7411
            - --advertise={{ include "mixtrace.name" . }}-coordinator.{{ .Release.Namespace }}.svc
            - --health=0.0.0.0:7412
            - --tls-cert=/credentials/tls.crt
            - --tls-key=/credentials/tls.key
            - --token-file=/credentials/token
            - --linger={{ .Values.coordinator.linger }}
            {{- range .Values.coordinator.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - { name: workers, containerPort: 7411 }
            - { name: health, containerPort: 7412 }
          # The ports open once the inputs are hashed and the journal is read, which can be slow.
          startupProbe: { grpc: { port: 7412 }, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 1800 }
          readinessProbe: { grpc: { port: 7412 }, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 6 }
          livenessProbe: { grpc: { port: 7412 }, periodSeconds: 30, timeoutSeconds: 20, failureThreshold: 10 }
          resources: {{ toJson .Values.coordinator.resources }}
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: credentials, mountPath: /credentials, readOnly: true }
            {{- if .Values.experiment }}
            - { name: experiment, mountPath: /experiment, readOnly: true }
            {{- end }}
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: {{ include "mixtrace.claim" . | quote }} }
        - name: credentials
          secret: { secretName: {{ include "mixtrace.secret" . | quote }}, defaultMode: 0440 }
        {{- if .Values.experiment }}
        - name: experiment
          configMap: { name: {{ include "mixtrace.name" . }}-experiment }
        {{- end }}
