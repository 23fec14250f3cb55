{{- if .Values.agones.crds.install }}
{{- /* The only bounds of 1000 in the definitions are those of lists. */}}
{{- $maxItems := dig "lists" "maxItems" 1000 .Values.gameservers | int }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
---
apiVersion: {{ $crd.apiVersion }}
kind: {{ $crd.kind }}
{{ include "regatta.keptMetadata" (list $ $crd.metadata.name) }}
spec: {{ regexReplaceAll `("maxItems"|"maximum"):1000\b` (toJson $crd.spec) (print "${1}:" $maxItems) }}
{{- end }}
{{- end }}
