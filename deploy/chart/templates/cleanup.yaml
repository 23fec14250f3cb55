{{- define "regatta.cleanupRules" -}}
- { apiGroups: [agones.dev], resources: [fleets, gameserversets, gameservers], verbs: [list, delete] }
- { apiGroups: [autoscaling.agones.dev], resources: [fleetautoscalers], verbs: [list, delete] }
- { apiGroups: [multicluster.agones.dev], resources: [gameserverallocationpolicies], verbs: [list, delete] }
- { apiGroups: [''], resources: [configmaps], resourceNames: [agones-certificates], verbs: [delete] }
- { apiGroups: [''], resources: [secrets], resourceNames: {{ include "regatta.madeSecretNames" . }}, verbs: [delete] }
{{- end }}

{{- /* Only where Helm itself installs. Whoever applied the output of `helm template` would run the Job at once. */}}
{{- if and .Values.agones.crds.cleanupOnDelete (lookup "v1" "Namespace" "" "kube-system") }}
# The Job runs while the controller is still there to end each Pod and release its GameServer.
{{ include "regatta.hook" (dict
  "root" . "hook" "pre-delete" "name" "helm-hook-cleanup" "jobName" "delete-agones-resources" "rules" "regatta.cleanupRules"
  "role" "cleanup" "settings" (dict "secrets" (include "regatta.madeSecrets" . | fromJsonArray))
) }}
{{- end }}
