{{- /* The chart renders only the key pairs that the values give it. The controller makes the rest, by this plan. */}}
apiVersion: v1
kind: ConfigMap
{{ include "regatta.metadata" (list . "agones-certificates") }}
data:
  plan.json: {{ include "regatta.certificatePlan" . | quote }}

{{- $given := dict "annotations" (dict "regatta.dev/issued-for" "values") }}
{{- with include "regatta.webhookTls" . | fromJson }}
{{- if and .tlsCert (not .disableSecret) }}
---
apiVersion: v1
kind: Secret
{{ include "regatta.metadata" (list $ (include "regatta.webhookSecret" $) $given) }}
data: { server.crt: {{ b64enc .tlsCert }}, server.key: {{ b64enc .tlsKey }} }
{{- end }}
{{- end }}

{{- with .Values.agones.allocator }}
{{- if and .install .tlsCert (not .disableSecretCreation) }}
---
apiVersion: v1
kind: Secret
{{ include "regatta.metadata" (list $ "allocator-tls" $given) }}
type: kubernetes.io/tls
data: { tls.crt: {{ b64enc .tlsCert }}, tls.key: {{ b64enc .tlsKey }} }
---
apiVersion: v1
kind: Secret
{{ include "regatta.metadata" (list $ "allocator-tls-ca" $given) }}
data: { tls-ca.crt: {{ b64enc .tlsCert }} }
{{- end }}
{{- end }}

{{- define "regatta.keepRules" -}}
- { apiGroups: [''], resources: [secrets], resourceNames: {{ include "regatta.madeSecretNames" . }}, verbs: [patch] }
{{- end }}

{{- /* Secrets that the chart of Agones or of 0.1.0 generated. One that came from values goes when they do. */}}
{{- $rendered := list }}
{{- range include "regatta.madeSecrets" . | fromJsonArray }}
  {{- $marks := lookup "v1" "Secret" .namespace .name | dig "metadata" "annotations" dict }}
  {{- $isOfRelease := eq (get $marks "meta.helm.sh/release-name") $.Release.Name }}
  {{- if and $isOfRelease (not (get $marks "helm.sh/resource-policy")) (ne (get $marks "regatta.dev/issued-for") "values") }}
    {{- $rendered = append $rendered . }}
  {{- end }}
{{- end }}
{{- if $rendered }}
---
{{ include "regatta.hook" (dict
  "root" . "hook" "pre-upgrade" "name" "helm-hook-keep-secrets" "jobName" "keep-secrets" "rules" "regatta.keepRules"
  "role" "keep-secrets" "settings" (dict "secrets" $rendered)
) }}
{{- end }}
