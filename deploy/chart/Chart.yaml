apiVersion: v2
name: regatta
description: Hosts, scales and allocates dedicated game servers; a drop-in replacement for Agones
type: application
version: 0.2.0
appVersion: 0.2.0
# Native sidecar containers, webhook match conditions and selectable fields.
kubeVersion: ">=1.32.0-0"
