{{- if .Values.agones.crds.install }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
---
apiVersion: {{ $crd.apiVersion }}
kind: {{ $crd.kind }}
{{ include "regatta.keptMetadata" (list $ $crd.metadata.name) }}
spec: {{ toJson $crd.spec }}
{{- end }}
{{- end }}
