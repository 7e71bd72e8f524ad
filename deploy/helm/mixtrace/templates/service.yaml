apiVersion: v1
kind: Service
metadata:
  name: {{ include "mixtrace.name" . }}-coordinator
  labels: {{- include "mixtrace.labels" . | nindent 4 }}
spec:
  selector: {{- include "mixtrace.coordinatorLabels" . | nindent 4 }}
  ports:
    - { name: workers, port: 7411, targetPort: workers }
