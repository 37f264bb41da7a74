{{- $job := include "rayop.fullname" . }}
{{- with .Values.metrics.serviceMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "rayop.metadata" (list $ .) }}
spec:
  namespaceSelector:
    matchNames: [{{ quote $.Release.Namespace }}]
  selector:
    matchLabels:
      {{- include "rayop.selector" $ | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .interval }}
      honorLabels: {{ .honorLabels }}
{{- end }}
{{- end }}
{{- with .Values.metrics.prometheusRule }}
{{- if .enabled }}
{{- $file := $.Files.Get "files/alerts.yaml" | replace `job="rayop"` (printf "job=%q" $job) | fromYaml }}
{{- $rules := list }}
{{- range (first $file.groups).rules }}
{{- if or $.Values.leaderElectionEnabled (ne .alert "RayopNoLeader") }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "rayop.metadata" (list $ .) }}
spec:
  groups:
    - name: {{ quote $job }}
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
{{- end }}
{{- with .Values.metrics.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "rayop.metadata" (list $ .) }}
data:
  rayop.json: |
    {{- $.Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
