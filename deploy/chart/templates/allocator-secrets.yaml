{{- $values := .Values.agones.allocator }}
{{- if and $values.install (not $values.disableSecretCreation) }}

{{- $host := printf "%s.%s" $values.service.name .Release.Namespace }}
{{- $ips := list $values.service.loadBalancerIP | compact }}
{{- $issuedFor := $values.tlsCert | empty | ternary (prepend $ips $host | join ",") "values" }}
{{- $server := dict }}
{{- $serverCa := "" }}
{{- if $values.tlsCert }}
  {{- $server = dict "data" (dict "tls.crt" (b64enc $values.tlsCert) "tls.key" (b64enc $values.tlsKey)) }}
{{- else if $values.generateTLS }}
  {{- $server = include "regatta.keptSecret" (list . "allocator-tls" $issuedFor) | fromJson }}
  {{- if $server }}
    {{- $serverCa = lookup "v1" "Secret" .Release.Namespace "allocator-tls-ca" | dig "data" "tls-ca.crt" "" }}
  {{- else }}
    {{- $ca := genCAWithKey "regatta-allocator-ca" 3650 (genPrivateKey "ecdsa") }}
    {{- $names := list $host (print $host ".svc") (print $host ".svc.cluster.local") }}
    {{- $pair := genSignedCertWithKey $values.service.name $ips $names 3650 $ca (genPrivateKey "ecdsa") }}
    {{- $server = dict "data" (dict "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key)) }}
    {{- $serverCa = b64enc $ca.Cert }}
  {{- end }}
{{- else if not $values.disableTLS }}
  {{- fail "agones.allocator.generateTLS is false: give tlsCert and tlsKey, or set disableSecretCreation and make the Secrets yourself" }}
{{- end }}
{{- if $server }}
apiVersion: v1
kind: Secret
{{ include "regatta.metadata" (list . "allocator-tls" (dict "annotations" (dict "regatta.dev/issued-for" $issuedFor))) }}
type: {{ $server.type | default "kubernetes.io/tls" }}
data: {{ toJson $server.data }}
---
apiVersion: v1
kind: Secret
{{ include "regatta.metadata" (list . "allocator-tls-ca") }}
data:
  tls-ca.crt: {{ $serverCa | default (get $server.data "tls.crt") }}
{{- end }}

{{- $trusted := dict }}
{{- range $file, $pem := $values.clientCAs }}{{ $_ := set $trusted $file (b64enc $pem) }}{{ end }}
{{- if $values.generateClientTLS }}
  {{- $entry := "allocator-client.default.crt" }}
  {{- $existing := dict }}
  {{- $shared := dict }}
  {{- range .Values.gameservers.namespaces }}
    {{- $secret := lookup "v1" "Secret" . "allocator-client.default" }}
    {{- $_ := set $existing . $secret }}
    {{- $shared = $shared | default $secret }}
  {{- end }}
  {{- $trustedNow := lookup "v1" "Secret" .Release.Namespace "allocator-client-ca" }}
  {{- if and $shared $trustedNow }}
    {{- /* Whoever took this entry out meant to revoke the certificate, so it stays out. */}}
    {{- $_ := merge $trusted (pick ($trustedNow.data | default dict) $entry) }}
  {{- else }}
    {{- if not $shared }}
      {{- $pair := genSelfSignedCertWithKey "allocator-client" nil nil 3650 (genPrivateKey "ecdsa") }}
      {{- $shared = dict "data" (dict "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key)) }}
    {{- end }}
    {{- $_ := set $trusted $entry (get $shared.data "tls.crt") }}
  {{- end }}
  {{- range $namespace, $secret := $existing }}
  {{- $client := $secret | default $shared }}
---
apiVersion: v1
kind: Secret
{{ include "regatta.metadata" (list $ "allocator-client.default" (dict "namespace" $namespace)) }}
type: {{ $client.type | default "kubernetes.io/tls" }}
data: {{ toJson $client.data }}
  {{- end }}
{{- end }}
---
apiVersion: v1
kind: Secret
{{ include "regatta.metadata" (list . "allocator-client-ca") }}
data: {{ toJson $trusted }}
{{- end }}
