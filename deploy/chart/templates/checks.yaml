{{- /* What values.schema.json cannot say. This file makes no object. */}}
{{- $agones := .Values.agones }}

{{- $_ := include "regatta.valuesWithoutEffect" . }}
{{- $_ := include "regatta.gatesWithoutEffect" . }}

{{- if contains "/agones-images" $agones.image.registry }}
  {{- fail "agones.image.registry holds Agones's images, which this chart cannot run: name the registry of your Regatta image" }}
{{- end }}

{{- if hasKey .Values.gameservers.additionalPortRanges "default" }}
  {{- fail "gameservers.additionalPortRanges: the range \"default\" is set by gameservers.minPort and maxPort" }}
{{- end }}
{{- $ranges := include "regatta.portRanges" . | fromJson }}
{{- range $name, $range := $ranges }}
  {{- if gt $range.min $range.max }}
    {{- fail (printf "gameservers: the port range %q ends before it starts" $name) }}
  {{- end }}
  {{- range $otherName, $other := omit $ranges $name }}
    {{- if and (le $range.min $other.max) (le $other.min $range.max) }}
      {{- fail (printf "gameservers.additionalPortRanges: the ranges %q and %q overlap" $name $otherName) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- range $part, $values := pick $agones "controller" "extensions" "allocator" "ping" }}
  {{- if eq (include "regatta.budget" $values.pdb | fromJson | len) 2 }}
    {{- fail (printf "agones.%s.pdb: set minAvailable or maxUnavailable, not both" $part) }}
  {{- end }}
  {{- if and $values.affinity $agones.requireDedicatedNodes }}
    {{- fail (printf "agones.%s.affinity would replace the affinity of agones.requireDedicatedNodes; set only one" $part) }}
  {{- end }}
  {{- if ne (empty $values.tlsCert) (empty $values.tlsKey) }}
    {{- fail (printf "agones.%s: tlsCert and tlsKey go together" $part) }}
  {{- end }}
{{- end }}

{{- with $agones.allocator }}
  {{- if and .install (not .service.http.enabled) (not .service.grpc.enabled) }}
    {{- fail "agones.allocator.service: enable http or grpc, or set agones.allocator.install=false" }}
  {{- end }}
{{- end }}
