{{/* Takes a dict: root, name, part, ports, and optionally values (serviceType, loadBalancerIP and the like). */}}
{{- define "regatta.service" -}}
{{- $values := .values | default dict }}
{{- $type := $values.serviceType | default "ClusterIP" }}
{{- $selector := include "regatta.selector" (list .root .part) -}}
apiVersion: v1
kind: Service
{{ include "regatta.metadata" (list .root .name (dict "labels" (fromYaml $selector) "annotations" $values.annotations)) }}
spec:
  type: {{ $type }}
  selector: {{- $selector | nindent 4 }}
  ports:
    {{- range .ports }}
    - name: {{ quote .portName }}
      port: {{ .port }}
      targetPort: {{ .targetPort }}
      protocol: {{ .protocol | default "TCP" }}
      {{- if and .nodePort (ne $type "ClusterIP") }}
      nodePort: {{ .nodePort }}
      {{- end }}
      {{- with .appProtocol }}
      appProtocol: {{ quote . }}
      {{- end }}
    {{- end }}
  {{- $keys := list "clusterIP" "ipFamilyPolicy" "ipFamilies" }}
  {{- if ne $type "ClusterIP" }}{{ $keys = append $keys "externalTrafficPolicy" }}{{ end }}
  {{- if eq $type "LoadBalancer" }}{{ $keys = concat $keys (list "loadBalancerIP" "loadBalancerSourceRanges") }}{{ end }}
  {{- range $key := $keys }}
  {{- with get $values $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
{{- end }}
