{{- /* What values.schema.json cannot say. This file makes no object. */}}
{{- $agones := .Values.agones }}

{{- $features := list "AutopilotPassthroughPort" "CountsAndLists" "DisableResyncOnSDKServer" "FleetAutoscaleRequestMetaData" "PlayerAllocationFilter" "PlayerTracking" "PortPolicyNone" "PortRanges" "RollingUpdateFix" "ScheduledAutoscaler" "SidecarContainers" "WasmAutoscaler" }}
{{- $withoutEffect := list "Example" "GKEAutopilotExtendedDurationPods" "ProcessorAllocator" "RollingUpdateSurge" }}
{{- range splitList "&" $agones.featureGates | compact }}
  {{- $gate := splitn "=" 2 . }}
  {{- $isOn := has $gate._1 (list "true" "True" "TRUE" "t" "T" "1") }}
  {{- if not (has $gate._0 (concat $features $withoutEffect)) }}
    {{- fail (printf "agones.featureGates: there is no gate named %q" $gate._0) }}
  {{- else if not (or $isOn (has $gate._1 (list "false" "False" "FALSE" "f" "F" "0"))) }}
    {{- fail (printf "agones.featureGates: %s must be set to true or false" $gate._0) }}
  {{- else if and (not $isOn) (has $gate._0 $features) }}
    {{- fail (printf "agones.featureGates: %s is always on in Regatta; remove %s" $gate._0 .) }}
  {{- end }}
{{- end }}

{{- if contains "/agones-images" $agones.image.registry }}
  {{- fail "agones.image.registry holds Agones's images, which this chart cannot run: name the registry of your Regatta image, and remove Agones's image names and tag" }}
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
