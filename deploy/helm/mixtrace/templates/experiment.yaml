{{- if .Values.experiment }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "mixtrace.name" . }}-experiment
  labels: {{- include "mixtrace.labels" . | nindent 4 }}
{{- /* As bytes, so that YAML changes no line ending or encoding. */}}
binaryData:
  experiment.toml: {{ b64enc .Values.experiment }}
  {{- range $name, $text := .Values.inputs }}
  {{ quote $name }}: {{ b64enc $text | quote }}
  {{- end }}
{{- end }}
