{{/*
JSON: the Secret as it is in the cluster, whoever last wrote it, unless the chart made it for something other than
what is asked for now. Applying the same data again also avoids a server-side apply conflict with that writer.
Takes (list $ name issuedFor).
*/}}
{{- define "regatta.keptSecret" -}}
{{- $secret := lookup "v1" "Secret" (first .).Release.Namespace (index . 1) }}
{{- $issuedFor := index . 2 }}
{{- eq (dig "metadata" "annotations" "regatta.dev/issued-for" $issuedFor $secret) $issuedFor | ternary $secret dict | toJson }}
{{- end }}
