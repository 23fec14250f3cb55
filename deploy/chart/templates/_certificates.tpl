{{- define "regatta.webhookSecret" -}}
{{ include "regatta.fullname" . }}-cert
{{- end }}

{{/* JSON: the values for the webhooks' certificate, which Agones reads from two parts. */}}
{{- define "regatta.webhookTls" -}}
{{ merge dict (deepCopy .Values.agones.extensions) (deepCopy .Values.agones.controller) | toJson }}
{{- end }}

{{/* JSON: what the controller is to keep. src/adapters/cluster-certificates/plan.ts describes it. */}}
{{- define "regatta.certificatePlan" -}}
{{- $agones := .Values.agones }}
{{- $plan := dict "marks" (dict
  "labels" (merge (dict "app.kubernetes.io/managed-by" "Helm") (include "regatta.labels" . | fromYaml))
  "annotations" (dict "meta.helm.sh/release-name" .Release.Name "meta.helm.sh/release-namespace" .Release.Namespace "helm.sh/resource-policy" "keep")
) }}
{{- $tls := include "regatta.webhookTls" . | fromJson }}
{{- if not (or $tls.tlsCert $tls.disableSecret) }}
  {{- $registrations := list }}
  {{- range $kind, $key := dict "APIService" "allocationApiService" "MutatingWebhookConfiguration" "mutatingWebhook" "ValidatingWebhookConfiguration" "validatingWebhook" }}
    {{- $isRegistered := eq $kind "APIService" | ternary $agones.registerApiService $agones.registerWebhooks }}
    {{- if and $isRegistered (not (get $tls $key).disableCaBundle) }}{{ $registrations = append $registrations $kind }}{{ end }}
  {{- end }}
  {{- $host := print "agones-controller-service." .Release.Namespace }}
  {{- $_ := set $plan "webhook" (dict "names" (list $host (print $host ".svc")) "registrations" $registrations) }}
{{- end }}
{{- with $agones.allocator }}
  {{- if and .install (not .disableSecretCreation) }}
    {{- if not .tlsCert }}
      {{- $host := printf "%s.%s" .service.name $.Release.Namespace }}
      {{- $_ := set $plan "allocator" (dict "names" (list $host (print $host ".svc") (print $host ".svc.cluster.local") .service.loadBalancerIP | compact)) }}
    {{- end }}
    {{- $_ := set $plan "clients" (dict "authorities" (.clientCAs | default dict) "namespaces" (.generateClientTLS | ternary $.Values.gameservers.namespaces list)) }}
  {{- end }}
{{- end }}
{{- toJson $plan }}
{{- end }}

{{/* JSON: the namespace and name of each Secret that the controller makes. */}}
{{- define "regatta.madeSecrets" -}}
{{- $plan := include "regatta.certificatePlan" . | fromJson }}
{{- $names := list "agones-certificate-authorities" "agones-controller-link" }}
{{- if $plan.webhook }}{{ $names = append $names (include "regatta.webhookSecret" .) }}{{ end }}
{{- if $plan.allocator }}{{ $names = concat $names (list "allocator-tls" "allocator-tls-ca") }}{{ end }}
{{- if $plan.clients }}{{ $names = append $names "allocator-client-ca" }}{{ end }}
{{- $secrets := list }}
{{- range $names }}{{ $secrets = append $secrets (dict "namespace" $.Release.Namespace "name" .) }}{{ end }}
{{- range dig "clients" "namespaces" list $plan }}{{ $secrets = append $secrets (dict "namespace" . "name" "allocator-client.default") }}{{ end }}
{{- toJson $secrets }}
{{- end }}

{{- define "regatta.madeSecretNames" -}}
{{- $names := list }}
{{- range include "regatta.madeSecrets" . | fromJsonArray }}{{ $names = append $names .name }}{{ end }}
{{- uniq $names | toJson }}
{{- end }}

{{/*
(list $ bundle): the caBundle to render, given the one in the cluster. Where the controller fills it in, it is rendered
as it was found, or Helm would take it away in an upgrade. `helm template` finds none.
*/}}
{{- define "regatta.caBundle" -}}
{{- $given := (include "regatta.webhookTls" (first .) | fromJson).tlsCert }}
{{- $found := last . | default "" | b64dec }}
{{- /* Pods see a new certificate only a minute or so later, so the one before is trusted too. */}}
{{- if contains $given $found }}{{ b64enc $found }}
{{- else }}{{ list $given $found | compact | join "\n" | b64enc }}
{{- end }}
{{- end }}
