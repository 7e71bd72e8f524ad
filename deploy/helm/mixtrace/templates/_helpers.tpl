{{/* Short enough to leave room for a Job's suffixes within 63 characters. */}}
{{- define "mixtrace.name" -}}
{{- if gt (len .Release.Name) 36 -}}
{{- fail "give the release a name of at most 36 characters" -}}
{{- end -}}
{{ .Release.Name }}
{{- end }}

{{/*
A Job's pods cannot be changed, so the Jobs are named after the values that shape them. An upgrade
that changes one replaces both Jobs, and the run resumes. Any other leaves them alone.
*/}}
{{- define "mixtrace.attempt" -}}
{{- $shape := omit .Values "files" "suspend" "volume" "workers" -}}
{{- list $shape (omit .Values.workers "replicas") .Values.volume.existingClaim .Chart.Version | toJson | sha256sum | trunc 6 -}}
{{- end }}

{{- define "mixtrace.labels" -}}
app.kubernetes.io/name: mixtrace
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "mixtrace.coordinatorLabels" -}}
{{ include "mixtrace.labels" . }}
app.kubernetes.io/component: coordinator
mixtrace/attempt: {{ include "mixtrace.attempt" . | quote }}
{{- end }}

{{- define "mixtrace.claim" -}}
{{ .Values.volume.existingClaim | default (include "mixtrace.name" .) }}
{{- end }}

{{- define "mixtrace.secret" -}}
{{ .Values.existingSecret | default (include "mixtrace.name" .) }}
{{- end }}

{{/* What every pod has. It takes the root and the values that place the pod. */}}
{{- define "mixtrace.pod" -}}
{{- $root := first . -}}
restartPolicy: Never
automountServiceAccountToken: false
enableServiceLinks: false
securityContext: {{ toJson $root.Values.podSecurityContext }}
imagePullSecrets: {{ toJson $root.Values.image.pullSecrets }}
nodeSelector: {{ toJson (last .).nodeSelector }}
tolerations: {{ toJson (last .).tolerations }}
affinity: {{ toJson (last .).affinity }}
{{- end }}

{{- define "mixtrace.restricted" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{- define "mixtrace.container" -}}
{{- $repository := required "set image.repository to where you pushed the image" .Values.image.repository -}}
image: {{ printf "%s:%v" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{ include "mixtrace.restricted" . }}
terminationMessagePolicy: FallbackToLogsOnError
env:
  - { name: MIXTRACE_LOG_FORMAT, value: {{ .Values.logFormat | quote }} }
{{- end }}

{{/* Pre-emption, eviction and deletion. 143 is a SIGTERM that came before it could be handled. */}}
{{- define "mixtrace.retryInterruptions" -}}
- action: Ignore
  onPodConditions: [{ type: DisruptionTarget, status: "True" }]
- action: Ignore
  onExitCodes: { operator: In, values: [75, 143] }
{{- end }}
