{{/* Takes a dict: root, name, role (as Kind/name), accounts, and optionally metadata, as for regatta.metadata. */}}
{{- define "regatta.binding" -}}
{{- $metadata := .metadata | default dict }}
{{- $namespace := dig "namespace" .root.Release.Namespace $metadata -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ empty $namespace | ternary "ClusterRoleBinding" "RoleBinding" }}
{{ include "regatta.metadata" (list .root .name $metadata) }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ dir .role }}, name: {{ base .role }} }
subjects:
  {{- range .accounts }}
  - { kind: ServiceAccount, name: {{ quote . }}, namespace: {{ $.accountNamespace | default $.root.Release.Namespace | quote }} }
  {{- end }}
{{- end }}
