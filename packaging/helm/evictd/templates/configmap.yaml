{{- if .Values.daemonSet.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "evictd.name" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "evictd.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
{{- end }}
