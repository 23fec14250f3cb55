{{- $agones := .Values.agones }}
{{- $values := $agones.extensions }}
{{- $service := dict "name" "agones-controller-service" "namespace" .Release.Namespace }}
{{- $secretName := print (include "regatta.fullname" .) "-cert" }}
{{- $controllerAccount := printf "system:serviceaccount:%s:%s" .Release.Namespace $agones.serviceaccount.controller.name }}

{{- /* Agones reads the certificate's values from both parts. */}}
{{- $tls := merge dict $values $agones.controller }}
{{- $generates := and $values.generateTLS (dig "generateTLS" true $agones.controller) (not $tls.tlsCert) }}
{{- $host := printf "%s.%s" $service.name $service.namespace }}
{{- $issuedFor := $generates | ternary $host "values" }}
{{- $data := dict }}
{{- if $tls.tlsCert }}
  {{- $data = dict "server.crt" (b64enc $tls.tlsCert) "server.key" (b64enc $tls.tlsKey) }}
{{- else if $tls.disableSecret }}
{{- else if $generates }}
  {{- $data = (include "regatta.keptSecret" (list . $secretName $issuedFor) | fromJson).data }}
  {{- if not $data }}
    {{- $pair := genSelfSignedCertWithKey $service.name nil (list $host (print $host ".svc")) 3650 (genPrivateKey "ecdsa") }}
    {{- $data = dict "server.crt" (b64enc $pair.Cert) "server.key" (b64enc $pair.Key) }}
  {{- end }}
{{- else }}
  {{- fail "agones.extensions.generateTLS is false: give tlsCert and tlsKey, or set disableSecret" }}
{{- end }}
{{- $caBundle := get $data "server.crt" }}
{{- /* Pods see a new certificate only a minute or so later. Until the next upgrade, the one before is trusted too. */}}
{{- range (lookup "admissionregistration.k8s.io/v1" "ValidatingWebhookConfiguration" "" "agones-validation-webhook").webhooks }}
  {{- $before := .clientConfig.caBundle | default "" | b64dec }}
  {{- if and $caBundle (not (contains (b64dec $caBundle) $before)) }}
    {{- $caBundle = print (b64dec $caBundle) "\n" $before | b64enc }}
  {{- end }}
{{- end }}
{{- range $key, $isOn := dict "allocationApiService" $agones.registerApiService "validatingWebhook" $agones.registerWebhooks "mutatingWebhook" $agones.registerWebhooks }}
  {{- if and $isOn (not $caBundle) (not (get $tls $key).disableCaBundle) }}
    {{- fail (printf "agones.extensions.disableSecret leaves the API server no certificate to trust: give tlsCert and tlsKey, or set agones.extensions.%s.disableCaBundle and have one injected" $key) }}
  {{- end }}
{{- end }}

{{- $certs := dict "secretName" $secretName }}
{{- with $tls.customCertSecretPath }}{{ $_ := set $certs "items" . }}{{ end }}
{{- include "regatta.deployment" (dict
  "root" . "part" "extensions" "account" $agones.serviceaccount.extensions.name "semiSpaceMiB" 1
  "httpPort" $values.http.port "ports" (list (dict "name" "webhooks" "containerPort" $values.webhooks.port "protocol" "TCP"))
  "volumes" (list (dict "name" "certs" "path" "/certs" "secret" $certs) (include "regatta.linkVolume" "door" | fromYaml))
  "settings" (dict "tlsPort" $values.webhooks.port "admission" (dict
    "portRanges" (include "regatta.portRanges" . | fromJson) "controllerAccount" $controllerAccount
    "keepUnknownPodFields" .Values.gameservers.podPreserveUnknownFields))
) }}
---
{{ include "regatta.service" (dict "root" . "name" $service.name "part" "extensions" "ports" (list
  (dict "portName" "webhooks" "port" 443 "targetPort" $values.webhooks.port)
  (dict "portName" "web" "port" 8080 "targetPort" "http"))) }}
{{- if not $tls.disableSecret }}
---
apiVersion: v1
kind: Secret
{{ include "regatta.metadata" (list . $secretName (dict "annotations" (dict "regatta.dev/issued-for" $issuedFor))) }}
data: {{ toJson $data }}
{{- end }}
{{- if $agones.registerApiService }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
{{ include "regatta.metadata" (list . "v1.allocation.agones.dev" (dict "namespace" "" "annotations" $tls.allocationApiService.annotations)) }}
spec:
  group: allocation.agones.dev
  version: v1
  groupPriorityMinimum: 1000
  versionPriority: 15
  service: {{ toJson $service }}
  {{- if not $tls.allocationApiService.disableCaBundle }}
  caBundle: {{ $caBundle }}
  {{- end }}
{{- end }}
{{- if $agones.registerWebhooks }}
{{- range $hook := list
  (dict "kind" "Mutating" "noun" "mutation" "path" "/mutate" "onServers" (list "CREATE") "values" $tls.mutatingWebhook)
  (dict "kind" "Validating" "noun" "validation" "path" "/validate" "onServers" (list "CREATE" "UPDATE") "values" $tls.validatingWebhook)
}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $hook.kind }}WebhookConfiguration
{{ include "regatta.metadata" (list $ (printf "agones-%s-webhook" $hook.noun) (dict "namespace" "" "annotations" $hook.values.annotations)) }}
webhooks:
  - name: {{ $hook.noun }}s.agones.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    {{- if eq $hook.kind "Mutating" }}
    # Webhooks run in the order of their names, so others come later, and what they add needs defaults too.
    reinvocationPolicy: IfNeeded
    {{- end }}
    clientConfig:
      service: {{ merge (dict "path" $hook.path) $service | toJson }}
      {{- if not $hook.values.disableCaBundle }}
      caBundle: {{ $caBundle }}
      {{- end }}
    # The controller applies the same defaults itself, and assigns host ports as it creates a server.
    # A GameServer's update comes here only if it changes the spec, or one of Regatta's annotations without being a
    # sidecar's write, so running games never depend on these Pods.
    # It is one expression because all of a list's would be run, for each allocation too.
    matchConditions:
      - name: needs-admission
        expression: >-
          request.userInfo.username != {{ quote $controllerAccount }} &&
          (request.kind.kind != "GameServer" || request.operation == "CREATE" || object.spec != oldObject.spec ||
          (object.metadata.?annotations[?"regatta.dev/sdk-write"] == oldObject.metadata.?annotations[?"regatta.dev/sdk-write"] &&
          object.metadata.?annotations.orValue({}).exists(key,
          key.startsWith("reg") && object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key])))
    rules:
      - { apiGroups: [agones.dev], apiVersions: [v1], resources: [gameservers], operations: {{ toJson $hook.onServers }}, scope: '*' }
      - { apiGroups: [agones.dev], apiVersions: [v1], resources: [fleets, gameserversets], operations: [CREATE, UPDATE], scope: '*' }
      - { apiGroups: [autoscaling.agones.dev], apiVersions: [v1], resources: [fleetautoscalers], operations: [CREATE, UPDATE], scope: '*' }
      - { apiGroups: [multicluster.agones.dev], apiVersions: [v1], resources: [gameserverallocationpolicies], operations: [CREATE, UPDATE], scope: '*' }
{{- end }}
{{- end }}
