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
