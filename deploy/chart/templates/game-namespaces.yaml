{{- $agones := .Values.agones }}
{{- $account := (include "regatta.accounts" . | fromJson).sdk }}
{{- $kept := include "regatta.keptForGames" . | fromYaml }}
{{- if $agones.rbacEnabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "regatta.keptMetadata" (list . "agones-sdk") }}
rules:
  - { apiGroups: [''], resources: [events], verbs: [create, patch] }
  # `serve` allows nothing. The policy agones-game-tokens knows a game's account by it.
  - { apiGroups: [agones.dev], resources: [gameservers], verbs: [list, watch, patch, serve] }
{{- end }}
{{- range $namespace := .Values.gameservers.namespaces }}
{{- $metadata := dict "namespace" $namespace "annotations" $kept }}
{{- if $agones.registerServiceAccounts }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "regatta.metadata" (list $ $account.name (dict "namespace" $namespace "annotations" (merge dict $kept (dig $namespace dict ($account.annotations | default dict))))) }}
{{- end }}
{{- if $agones.rbacEnabled }}
---
{{ include "regatta.binding" (dict "root" $ "name" "agones-sdk-access" "role" "ClusterRole/agones-sdk" "accounts" (list $account.name) "accountNamespace" $namespace "metadata" $metadata) }}
{{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "regatta.metadata" (list $ "agones-gameserver-safe-to-evict-false" $metadata) }}
spec:
  maxUnavailable: 0%
  selector:
    matchLabels: { agones.dev/safe-to-evict: 'false' }
{{- end }}
