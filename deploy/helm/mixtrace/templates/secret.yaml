{{- if not .Values.existingSecret }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "mixtrace.name" . | quote }}
  labels: {{- include "mixtrace.labels" . | nindent 4 }}
{{- /* Running pods hold the old credentials, so an upgrade keeps them. */}}
{{- with lookup "v1" "Secret" .Release.Namespace (include "mixtrace.name" .) }}
data: {{ toJson .data }}
{{- else }}
{{- $tls := genSelfSignedCert "mixtrace" nil (list "mixtrace") 3650 }}
data:
  tls.crt: {{ b64enc $tls.Cert }}
  tls.key: {{ b64enc $tls.Key }}
  token: {{ randAlphaNum 48 | b64enc }}
{{- end }}
{{- end }}
