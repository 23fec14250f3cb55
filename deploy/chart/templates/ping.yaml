{{- $values := .Values.agones.ping }}
{{- if $values.install }}
{{- include "regatta.deployment" (dict
  "root" . "part" "ping" "semiSpaceMiB" 1
  "httpPort" 8080 "ports" (list (dict "name" "udp" "containerPort" 8080 "protocol" "UDP"))
  "settings" (dict "response" $values.http.response "rateLimit" $values.udp.rateLimit)
) }}
{{- range $name, $protocol := dict "http" "TCP" "udp" "UDP" }}
{{- $service := get $values $name }}
{{- if $service.expose }}
---
{{ include "regatta.service" (dict "root" $ "name" (printf "agones-ping-%s-service" $name) "part" "ping" "values" $service
  "ports" (list (dict "portName" $name "port" $service.port "targetPort" 8080 "protocol" $protocol "nodePort" $service.nodePort))) }}
{{- end }}
{{- end }}
{{- end }}
