{{- with .Values.monitoring.podMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "belay.monitoring.metadata" (list $ "belay" .labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: belay
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: {{ quote .interval }}
      # The label namespace of belay_release_problems is the release's, and must not give way to the Pod's.
      honorLabels: true
      relabelings:
        # The alerts and the dashboard tell the apps apart by their job.
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: belay-$1
{{- end }}
{{- end }}
