{{/* JSON: the word in lower case, whole and with each letter left out. Words that share one differ by a slip. */}}
{{- define "regatta.spellings" -}}
{{- $word := lower . }}
{{- $spellings := list $word }}
{{- range until (len $word) }}
  {{- $spellings = append $spellings (print (substr 0 . $word) (substr (add1 . | int) (len $word) $word)) }}
{{- end }}
{{- toJson $spellings }}
{{- end }}

{{/*
(list values known prefix): the paths of the values that have no effect, each before a space. Agones passes over keys
that it does not know, so real files are full of them. Only one that looks like a slip is refused.
*/}}
{{- define "regatta.valuesWithoutEffectIn" -}}
{{- $known := index . 1 }}
{{- $prefix := last . }}
{{- range $key, $value := first . }}
  {{- $rule := get $known $key }}
  {{- if not (hasKey $known $key) }}
    {{- $spellings := include "regatta.spellings" $key | fromJsonArray }}
    {{- range $meant, $_ := $known }}
      {{- range include "regatta.spellings" $meant | fromJsonArray }}
        {{- if has . $spellings }}{{ fail (printf "%s%s: there is no such value; did you mean %s?" $prefix $key $meant) }}{{ end }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- if not $rule }}
    {{- if $value }}{{ $prefix }}{{ $key }} {{ end }}
  {{- else if and (kindIs "map" $rule) (kindIs "map" $value) }}
    {{- include "regatta.valuesWithoutEffectIn" (list $value $rule (print $prefix $key ".")) }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "regatta.valuesWithoutEffect" -}}
{{- include "regatta.valuesWithoutEffectIn" (list .Values.AsMap (.Files.Get "known-values.yaml" | fromYaml) "") }}
{{- end }}

{{/* The settings in agones.featureGates that have no effect, each before a space. Refuses those that are unsafe. */}}
{{- define "regatta.gatesWithoutEffect" -}}
{{- /* Each adds something that a user must ask for, or that Agones has since made its only way. */}}
{{- $alwaysOn := list
  "AutopilotPassthroughPort" "ContainerPortAllocation" "CountsAndLists" "CustomFasSyncInterval" "DisableResyncOnSDKServer"
  "FleetAllocationOverflow" "FleetAutoscaleRequestMetaData" "LifecycleContract" "NodeExternalDNS" "PassthroughPortPolicy"
  "PlayerAllocationFilter" "PlayerTracking" "PortPolicyNone" "PortRanges" "ResetMetricsOnDelete" "RollingUpdateFix"
  "RollingUpdateOnReady" "SDKGracefulTermination" "SDKWatchSendOnExecute" "SafeToEvict" "ScheduledAutoscaler"
  "SidecarContainers" "SplitControllerAndExtensions" "StateAllocationFilter" "WasmAutoscaler"
}}
{{- $alwaysOff := list "Example" "GKEAutopilotExtendedDurationPods" "ProcessorAllocator" "RollingUpdateSurge" }}
{{- /* Without these, a game's container is restarted, or its players are given another address. */}}
{{- $unsafeToIgnore := list "NodeExternalDNS" "SidecarContainers" }}
{{- range splitList "&" .Values.agones.featureGates | compact }}
  {{- $gate := splitn "=" 2 . }}
  {{- $isOn := has $gate._1 (list "true" "True" "TRUE" "t" "T" "1") }}
  {{- if not (has $gate._0 (concat $alwaysOn $alwaysOff)) }}
    {{- fail (printf "agones.featureGates: there is no gate named %q" $gate._0) }}
  {{- else if not (or $isOn (has $gate._1 (list "false" "False" "FALSE" "f" "F" "0"))) }}
    {{- fail (printf "agones.featureGates: %s must be set to true or false" $gate._0) }}
  {{- else if and (not $isOn) (has $gate._0 $unsafeToIgnore) }}
    {{- fail (printf "agones.featureGates: %s is always on in Regatta; remove %s" $gate._0 .) }}
  {{- else if ne $isOn (has $gate._0 $alwaysOn) }}
    {{- . }} {{ end }}
{{- end }}
{{- end }}

{{/* JSON: the service accounts by part. In older files, each is only its name. */}}
{{- define "regatta.accounts" -}}
{{- $accounts := dict }}
{{- range $part, $account := pick .Values.agones.serviceaccount "controller" "extensions" "allocator" "sdk" }}
  {{- $_ := set $accounts $part (kindIs "string" $account | ternary (dict "name" $account) $account) }}
{{- end }}
{{- toJson $accounts }}
{{- end }}

{{/* (list $ part): the name of its service account. */}}
{{- define "regatta.account" -}}
{{ (get (include "regatta.accounts" (first .) | fromJson) (last .)).name }}
{{- end }}
