{{- define "regatta.releaseCommand" -}}
kubectl -n {{ . }} get gameservers -o name | xargs kubectl -n {{ . }} patch --type=merge -p '{"metadata":{"finalizers":null}}'
{{- end }}

{{- if .Values.gameservers.namespaces }}
{{- /* It outlives the release, and speaks once the controller has lost its rights: then nobody removes our finalizer. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "regatta.keptMetadata" (list . "agones-uninstalled") }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - { apiGroups: [''], apiVersions: [v1], resources: [namespaces], operations: [DELETE], scope: '*', resourceNames: {{ toJson .Values.gameservers.namespaces }} }
  validations:
    - expression: >-
        authorizer.serviceAccount({{ quote .Release.Namespace }}, {{ include "regatta.account" (list . "controller") | quote }})
        .group("agones.dev").resource("gameservers").check("update").allowed()
      {{- $message := print "Regatta is uninstalled, so a GameServer in this namespace would hold it in Terminating. If there is one, run: " (include "regatta.releaseCommand" "%s") }}
      messageExpression: {{ print (toJson $message) ".format([request.name, request.name])" | quote }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "regatta.keptMetadata" (list . "agones-uninstalled") }}
spec: { policyName: agones-uninstalled, validationActions: [Warn] }
{{- end }}
