{{- $agones := .Values.agones }}
{{- $services := dict }}
{{- range list "controller" "extensions" }}
  {{- $_ := set $services . (dict "name" (printf "agones-%s-metrics-service" .) "http" (dict "port" 8080 "portName" "metrics")) }}
{{- end }}
{{- if and $agones.allocator.install $agones.allocator.serviceMetrics.http.enabled }}
  {{- $_ := set $services "allocator" $agones.allocator.serviceMetrics }}
{{- end }}
{{- range $part, $service := $services }}
---
{{ include "regatta.service" (dict "root" $ "name" $service.name "part" $part "values" $service
  "ports" (list (merge (dict "targetPort" "http") $service.http))) }}
{{- with $agones.metrics.serviceMonitor }}
{{- if and .enabled $agones.metrics.prometheusEnabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "regatta.metadata" (list $ (printf "agones-%s-monitor" $part) (dict "labels" .additionalLabels)) }}
spec:
  selector:
    matchLabels: {{- include "regatta.selector" (list $ $part) | nindent 6 }}
  endpoints: [{ port: {{ quote $service.http.portName }}, path: /metrics, interval: {{ quote .interval }} }]
{{- end }}
{{- end }}
{{- end }}
{{- with $agones.metrics.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "regatta.metadata" (list $ "regatta" (dict "labels" .additionalLabels)) }}
spec: {{- $.Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- end }}
{{- with $agones.metrics.grafanaDashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "regatta.metadata" (list $ "regatta-dashboard" (dict "labels" (merge dict (.additionalLabels | default dict) (dict "grafana_dashboard" "1")))) }}
data:
  regatta.json: {{ $.Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
{{- end }}
