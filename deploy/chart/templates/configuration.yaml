{{- if .Values.configuration.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "rayop.fullname" . }}-config
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "rayop.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- include "rayop.configuration" . | nindent 4 }}
{{- end }}
