{{/* The name of the release's objects, short enough to take a suffix. */}}
{{- define "evictd.name" -}}
{{- $name := ternary .Release.Name (printf "%s-evictd" .Release.Name) (contains "evictd" .Release.Name) -}}
{{- $name | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "evictd.releaseLabels" -}}
app.kubernetes.io/name: evictd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "evictd.labels" -}}
{{ include "evictd.releaseLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Selects the agents' pods, and not the cleanup job's. */}}
{{- define "evictd.selector" -}}
{{ include "evictd.releaseLabels" . }}
app.kubernetes.io/component: agent
{{- end }}

{{- define "evictd.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "evictd.name" .) -}}
{{- end }}

{{- define "evictd.image" -}}
{{- with .Values.image -}}
{{- if .digest }}{{ .repository }}@{{ .digest }}{{ else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end }}

{{/* Not empty when the DaemonSet evicts and taints. */}}
{{- define "evictd.acts" -}}
{{- if not (or .Values.dryRun .Values.observeOnly) }}true{{ end -}}
{{- end }}

{{/* A container with no rights of its own on the host. */}}
{{- define "evictd.unprivileged" -}}
runAsNonRoot: true
runAsUser: 65532
runAsGroup: 65532
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
seccompProfile:
  type: RuntimeDefault
{{- end }}
