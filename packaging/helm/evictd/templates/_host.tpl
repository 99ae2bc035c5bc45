{{/* The host paths: .Values.host, then the distribution's, then the standard ones. */}}
{{- define "evictd.hostPaths" -}}
{{- $presets := .Files.Get "files/distributions.yaml" | fromYaml -}}
{{- merge (dict) .Values.host (get $presets .Values.distribution) $presets.standard | toYaml -}}
{{- end }}

{{/*
What the agent mounts, each at the same path below /host. `follow` marks a tree in which the host mounts and
unmounts: a private copy of it would miss new volumes and keep old ones busy.
*/}}
{{- define "evictd.hostMounts" -}}
{{- $host := include "evictd.hostPaths" . | fromYaml -}}
{{- $privileged := not .Values.observeOnly -}}
# Written to arm PSI triggers.
- {name: proc, path: /proc, write: {{ $privileged }}}
# Written to kill a pod and, on cgroup v1, to ask for memory events.
- {name: cgroup, path: /sys/fs/cgroup, write: {{ $privileged }}}
- {name: kubelet, path: {{ quote $host.kubeletRoot }}, follow: true}
{{- if and $host.kubeletConfig (not (hasPrefix (printf "%s/" $host.kubeletRoot) $host.kubeletConfig)) }}
- {name: kubelet-config, path: {{ quote $host.kubeletConfig }}, type: File}
{{- end }}
{{- if $privileged }}
- {name: pod-logs, path: {{ quote $host.podLogs }}}
# The directory, because the runtime makes a new socket when it restarts.
- {name: runtime-socket, path: {{ dir $host.runtimeSocket | quote }}, follow: true}
- {name: runtime-root, path: {{ quote $host.runtimeRoot }}, follow: true}
{{- end }}
{{- end }}

{{- define "evictd.securityContext" -}}
{{- $context := include "evictd.unprivileged" . | fromYaml -}}
{{- if not .Values.observeOnly -}}
{{- $add := list "DAC_READ_SEARCH" "IPC_LOCK" "SYS_PTRACE" "SYS_RESOURCE" -}}
{{- if include "evictd.acts" . }}{{ $add = append $add "KILL" }}{{ end -}}
{{- $_ := set $context.capabilities "add" $add -}}
{{- $_ = set $context "runAsNonRoot" false -}}
{{- $_ = set $context "runAsUser" 0 -}}
{{- $_ = set $context "runAsGroup" 0 -}}
{{- end -}}
{{- range $key, $value := .Values.securityContext }}{{ $_ := set $context $key $value }}{{ end -}}
{{- toYaml $context -}}
{{- end }}
