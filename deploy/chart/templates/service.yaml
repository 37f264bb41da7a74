apiVersion: v1
kind: Service
{{ include "rayop.metadata" (list . dict) }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "rayop.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.service.port }}
      targetPort: http
