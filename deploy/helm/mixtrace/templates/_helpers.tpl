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
{{- $more := dict "workers" (omit .Values.workers "replicas") "claim" .Values.volume.existingClaim "chart" .Chart.Version -}}
{{- print (include "mixtrace.withoutNulls" $shape) (include "mixtrace.withoutNulls" $more) | sha256sum | trunc 6 -}}
{{- end }}

{{/* A value as text. A key set to null is missing at the install, and null after --reuse-values. */}}
{{- define "mixtrace.withoutNulls" -}}
{{- if kindIs "map" . -}}
{{- range $key, $value := . -}}
{{- if not (kindIs "invalid" $value) }}{{ quote $key }}({{ include "mixtrace.withoutNulls" $value }}){{ end -}}
{{- end -}}
{{- else -}}
{{- toJson . -}}
{{- end -}}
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

{{/*
A Job waits ever longer before it replaces a failed pod, up to ten minutes, even if it ignores the failure.
With a limit for each index, it does so only within an index. So an interrupted pod gives its index up, and
the next index starts at once. The first pod to succeed completes the Job.

The first two rules match pre-emption, eviction and deletion. 143 is a SIGTERM that came before it could be
handled, and 255 a node that restarted.
*/}}
{{- define "mixtrace.restarts" -}}
completionMode: Indexed
completions: 100000
backoffLimitPerIndex: 6
successPolicy:
  rules: [{ succeededCount: 1 }]
podFailurePolicy:
  rules:
    - action: FailIndex
      onPodConditions: [{ type: DisruptionTarget, status: "True" }]
    - action: FailIndex
      onExitCodes: { operator: In, values: [75, 143, 255] }
    - action: FailJob
      onExitCodes: {{ toJson . }}
{{- end }}
