{{- /* Only the defaults and the lists' keys that Kueue relies on. Its admission webhooks still validate. */}}
{{- $kinds := list "AdmissionCheck" "ClusterQueue" "Cohort" "LocalQueue" "MultiKueueCluster" "MultiKueueConfig"
  "ProvisioningRequestConfig" "ResourceFlavor" "Topology" "Workload" "WorkloadPriorityClass" }}
{{- range $kind := $kinds }}
{{- $plural := printf "%ss" (lower $kind) | replace "topologys" "topologies" | replace "classs" "classes" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: {{ $plural }}.kueue.x-k8s.io}
spec:
  group: kueue.x-k8s.io
  names: {kind: {{ $kind }}, plural: {{ $plural }}}
  scope: {{ has $kind (list "LocalQueue" "Workload") | ternary "Namespaced" "Cluster" }}
  # Kueue does not start until it has put its CA certificate here.
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {service: {namespace: {{ $.Release.Namespace }}, name: kueue-webhook-service, path: /convert}}
  versions:
    - name: v1beta2
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              {{- if eq $kind "Workload" }}
              properties:
                active: {type: boolean, default: true}
              {{- else if eq $kind "ClusterQueue" }}
              properties:
                queueingStrategy: {type: string, default: BestEffortFIFO}
              {{- end }}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                {{- range $list, $key := dict "conditions" "type" "reclaimablePods" "name" "resourceRequests" "name" }}
                {{ $list }}:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [{{ $key }}]
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [{{ $key }}]
                    properties: { {{ $key }}: {type: string} }
                {{- end }}
{{- end }}
