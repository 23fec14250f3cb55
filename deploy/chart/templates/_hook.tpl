{{/*
A Job that Helm runs, and its rights. Takes a dict: root; hook, such as pre-delete; name, of its account and role;
jobName; role and settings, as for regatta.podSpec; rules, the name of the template that holds them.
*/}}
{{- define "regatta.hook" -}}
{{- $hook := dict "helm.sh/hook" .hook "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $clusterWide := dict "namespace" "" "annotations" $hook -}}
apiVersion: v1
kind: ServiceAccount
{{ include "regatta.metadata" (list .root .name (dict "annotations" $hook)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "regatta.metadata" (list .root .name $clusterWide) }}
rules: {{- include .rules .root | nindent 2 }}
---
{{ include "regatta.binding" (dict "root" .root "name" .name "role" (print "ClusterRole/" .name) "accounts" (list .name) "metadata" $clusterWide) }}
---
apiVersion: batch/v1
kind: Job
{{ include "regatta.metadata" (list .root (print (trunc 39 .root.Release.Name) "-" .jobName) (dict "annotations" (merge (dict "helm.sh/hook-weight" "1") $hook))) }}
spec:
  ttlSecondsAfterFinished: {{ .root.Values.agones.crds.cleanupJobTTL }}
  template:
    spec:
      restartPolicy: Never
      {{- include "regatta.podSpec" (dict "root" .root "part" "controller" "role" .role "account" .name "semiSpaceMiB" 8 "settings" .settings) | nindent 6 }}
{{- end }}
