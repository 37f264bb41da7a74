{{- /* Values that would install, and then do harm or nothing. */}}
{{- if and (not .Values.leaderElectionEnabled) (gt (int .Values.replicas) 1) }}
{{- fail "leaderElectionEnabled is false, so several replicas would all act: set replicas to 1" }}
{{- end }}
{{- if contains "kuberay/operator" .Values.image.repository }}
{{- fail "image.repository names KubeRay's image: build rayop's from the Dockerfile, and name that" }}
{{- end }}
{{- with .Values.batchScheduler }}
{{- if or .enabled .name }}
{{- fail "batchScheduler is set, but rayop does not support batch schedulers" }}
{{- end }}
{{- end }}
{{- range $key, $value := omit .Values.configuration "enabled" }}
{{- if and $value (not $.Values.configuration.enabled) }}
{{- fail (printf "configuration.%s has no effect: set configuration.enabled to true" $key) }}
{{- end }}
{{- end }}
