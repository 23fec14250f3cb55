{{- $agones := .Values.agones }}
{{- $values := $agones.controller }}
{{- $linkPort := 8443 }}
{{- $sdk := $agones.image.sdk }}
{{- $resources := dict }}
{{- range $key, $kind := dict "Request" "requests" "Limit" "limits" }}
  {{- range $resource := list "cpu" "memory" }}
    {{- $amount := get $sdk (print $resource $key) | toJson | trimAll "\"" }}
    {{- if not (has $amount (list "0" "")) }}{{ $_ := merge $resources (dict $kind (dict $resource $amount)) }}{{ end }}
  {{- end }}
{{- end }}
{{- $sidecar := dict "image" (include "regatta.image" (list . "sdk")) "alwaysPull" $sdk.alwaysPull "resources" $resources }}
{{- with $sdk.securityContext }}{{ $_ := set $sidecar "securityContext" . }}{{ end }}
{{- include "regatta.deployment" (dict
  "root" . "part" "controller" "account" $agones.serviceaccount.controller.name "semiSpaceMiB" 4
  "httpPort" $values.http.port "ports" (list (dict "name" "link" "containerPort" $linkPort "protocol" "TCP"))
  "podAnnotations" (dict "cluster-autoscaler.kubernetes.io/safe-to-evict" (toString $values.safeToEvict))
  "volumes" (list (include "regatta.linkVolume" "controller" | fromYaml))
  "settings" (dict "linkPort" $linkPort "portRanges" (include "regatta.portRanges" . | fromJson) "sidecar" $sidecar "sdkServiceAccount" $agones.serviceaccount.sdk.name)
) }}
---
# Doors find the controllers in this Service's EndpointSlices, and connect to each.
{{ include "regatta.service" (dict "root" . "name" "agones-controller-link" "part" "controller" "values" (dict "clusterIP" "None")
  "ports" (list (dict "portName" "link" "port" $linkPort "targetPort" "link"))) }}
---
{{- $data := (lookup "v1" "Secret" .Release.Namespace "agones-controller-link").data }}
{{- if not $data }}
  {{- $ca := genCAWithKey "regatta-link-ca" 3650 (genPrivateKey "ecdsa") }}
  {{- $data = dict "ca.crt" (b64enc $ca.Cert) }}
  {{- range list "controller" "door" }}
    {{- $pair := genSignedCertWithKey . nil (list .) 3650 $ca (genPrivateKey "ecdsa") }}
    {{- $_ := merge $data (dict (print . ".crt") (b64enc $pair.Cert) (print . ".key") (b64enc $pair.Key)) }}
  {{- end }}
{{- end }}
apiVersion: v1
kind: Secret
{{ include "regatta.metadata" (list . "agones-controller-link") }}
data: {{ toJson $data }}
{{- if $agones.createPriorityClass }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "regatta.metadata" (list . $agones.priorityClassName (dict "namespace" "")) }}
value: 1000000
description: Regatta's own Pods, which go ahead of game servers.
{{- end }}
