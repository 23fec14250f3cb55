{{- $crds := .Values.agones.crds }}
{{- if $crds.cleanupOnDelete }}
{{- $name := "helm-hook-cleanup" }}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $clusterWide := dict "namespace" "" "annotations" $hook }}
apiVersion: v1
kind: ServiceAccount
{{ include "regatta.metadata" (list . $name (dict "annotations" $hook)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "regatta.metadata" (list . $name $clusterWide) }}
rules:
  - { apiGroups: [agones.dev], resources: [fleets, gameserversets, gameservers], verbs: [list, delete] }
  - { apiGroups: [autoscaling.agones.dev], resources: [fleetautoscalers], verbs: [list, delete] }
  - { apiGroups: [multicluster.agones.dev], resources: [gameserverallocationpolicies], verbs: [list, delete] }
---
{{ include "regatta.binding" (dict "root" . "name" $name "role" (print "ClusterRole/" $name) "accounts" (list $name) "metadata" $clusterWide) }}
---
# Runs while the controller is still there to end each Pod and release its GameServer.
apiVersion: batch/v1
kind: Job
{{ include "regatta.metadata" (list . (print (trunc 39 .Release.Name) "-delete-agones-resources") (dict "annotations" (merge (dict "helm.sh/hook-weight" "1") $hook))) }}
spec:
  ttlSecondsAfterFinished: {{ $crds.cleanupJobTTL }}
  template:
    spec:
      restartPolicy: Never
      {{- include "regatta.podSpec" (dict "root" . "part" "controller" "role" "cleanup" "account" $name "semiSpaceMiB" 8 "settings" dict) | nindent 6 }}
{{- end }}
