{{- if .Values.experiment }}
{{- /*
Helm keeps a release as JSON, which holds only UTF-8, in a Secret of at most 1 MiB. After --reuse-values
that has each file three times, and text that does not compress then takes 3.6 times its size.
*/}}
{{- $bytes := 0 }}
{{- range $name, $text := merge (dict "experiment.toml" .Values.experiment) (.Values.inputs | default dict) }}
{{- if ne $text (dict "text" $text | toJson | fromJson).text }}
{{- fail (printf "%s is not UTF-8 text, so an upgrade would corrupt it: unpack or convert it, or put it on the volume" $name) }}
{{- end }}
{{- $bytes = add $bytes (len $text) }}
{{- end }}
{{- if gt $bytes 250000 }}
{{- fail (printf "the experiment and its inputs have %d bytes, and values can hold 250000: put them on the volume" $bytes) }}
{{- end }}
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
