{{- $name := include "rayop.fullname" . }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "rayop.serviceAccount" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "rayop.labels" . | nindent 4 }}
{{- end }}
{{- if .Values.rbacEnable }}
{{- if not .Values.singleNamespaceInstall }}
{{- include "rayop.grant" (list . $name "" "rayop.rules") }}
{{- else if .Values.crNamespacedRbacEnable }}
{{- range include "rayop.watchedNamespaces" . | splitList "," }}
{{- include "rayop.grant" (list $ $name . "rayop.rules") }}
{{- end }}
{{- end }}
{{- if .Values.leaderElectionEnabled }}
{{- include "rayop.grant" (list . (print $name "-leader-election") (include "rayop.leaseNamespace" .) "rayop.leaseRules") }}
{{- end }}
{{- end }}
