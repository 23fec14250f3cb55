{{- define "regatta.app" -}}
{{ .Values.nameOverride | default "agones" | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "regatta.fullname" -}}
{{- $app := include "regatta.app" . }}
{{- $joined := contains $app .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $app) }}
{{- .Values.fullnameOverride | default $joined | trunc 58 | trimSuffix "-" }}
{{- end }}

{{- define "regatta.labels" -}}
app: {{ include "regatta.app" . | quote }}
release: {{ .Release.Name | quote }}
heritage: {{ .Release.Service }}
{{- end }}

{{/* (list $ part): the labels that select one part's Pods. */}}
{{- define "regatta.selector" -}}
{{- $part := index . 1 }}
{{- if eq $part "allocator" }}multicluster.{{ end }}agones.dev/role: {{ $part }}
{{ include "regatta.labels" (first .) }}
{{- end }}

{{/* (list $ name) and optionally a dict of namespace, labels and annotations. An empty namespace is cluster scope. */}}
{{- define "regatta.metadata" -}}
{{- $root := first . }}
{{- $more := append . dict | rest | rest | first -}}
metadata:
  name: {{ index . 1 | quote }}
  {{- with dig "namespace" $root.Release.Namespace $more }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "regatta.strings" (merge (include "regatta.labels" $root | fromYaml) ($more.labels | default dict)) | nindent 4 }}
  {{- with $more.annotations }}
  annotations:
    {{- include "regatta.strings" . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* A map with its values as strings: `--set` makes numbers and booleans of labels and annotations. */}}
{{- define "regatta.strings" -}}
{{- $strings := dict }}
{{- range $key, $value := . }}
{{- $_ := set $strings $key (kindIs "string" $value | ternary $value (toJson $value)) }}
{{- end }}
{{- toYaml $strings }}
{{- end }}

{{/* Annotations for what running game servers depend on, which outlives the release unless cleanup was asked for. */}}
{{- define "regatta.keptForGames" -}}
{{- if not .Values.agones.crds.cleanupOnDelete }}helm.sh/resource-policy: keep{{ end }}
{{- end }}

{{/* (list $ name): the metadata of such an object, at cluster scope. */}}
{{- define "regatta.keptMetadata" -}}
{{ include "regatta.metadata" (append . (dict "namespace" "" "annotations" (include "regatta.keptForGames" (first .) | fromYaml))) }}
{{- end }}

{{/* (list $ part) */}}
{{- define "regatta.image" -}}
{{- $root := first . }}
{{- $all := $root.Values.agones.image }}
{{- $own := get $all (index . 1) }}
{{- $tag := $own.tag | default $all.tag | default "" | toJson | trimAll "\"" }}
{{- /* A file that names Agones's image means this part's, and a version beside such a name is Agones's too. */}}
{{- $name := regexReplaceAll `(^|/)agones-(controller|extensions|allocator|ping|sdk)$` $own.name "${1}regatta" }}
{{- if or (ne $name $own.name) (eq (base $all.controller.name) "agones-controller") }}
  {{- $tag = regexReplaceAll `^1\.\d+\.\d+(-rc|-dev)?$` $tag "" }}
{{- else if regexMatch `^1\.[1-9]\d\.\d$` $tag }}
  {{- fail (printf "agones.image: the tag %s is a version of Agones; remove it, or give the tag of your Regatta image" $tag) }}
{{- end }}
{{- printf "%s/%s:%s" $all.registry $name ($tag | default $root.Chart.AppVersion) }}
{{- end }}

{{/* JSON: each port range by name, as {min, max}. */}}
{{- define "regatta.portRanges" -}}
{{- $ranges := dict "default" (dict "min" .Values.gameservers.minPort "max" .Values.gameservers.maxPort) }}
{{- range $name, $range := .Values.gameservers.additionalPortRanges }}
{{- $_ := set $ranges $name (dict "min" (first $range) "max" (last $range)) }}
{{- end }}
{{- toJson $ranges }}
{{- end }}
