{{- if and .Values.daemonSet.enabled .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "evictd.serviceAccount" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "evictd.labels" . | nindent 4 }}
{{- end }}
