{{- if .Values.agones.crds.install }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
---
apiVersion: {{ $crd.apiVersion }}
kind: {{ $crd.kind }}
{{ include "regatta.metadata" (list $ $crd.metadata.name (dict "namespace" "" "annotations" (include "regatta.keptForGames" $ | fromYaml))) }}
spec: {{ toJson $crd.spec }}
{{- end }}
{{- end }}
