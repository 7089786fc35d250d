{{- $config := fromYaml .Values.managerConfig.controllerManagerConfigYaml }}
{{- range $verb, $kind := dict "mutate" "Mutating" "validate" "Validating" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata: {name: kueue-{{ lower $kind }}-webhook-configuration}
webhooks:
  {{- range $target := list "/v1/pod" "batch/v1/job" "kueue.x-k8s.io/v1beta2/clusterqueue"
    "kueue.x-k8s.io/v1beta2/resourceflavor" "kueue.x-k8s.io/v1beta2/workload" }}
  {{- $part := split "/" $target }}
  - name: {{ $verb }}-{{ $part._2 }}.kb.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service:
        namespace: {{ $.Release.Namespace }}
        name: kueue-webhook-service
        path: /{{ $verb }}-{{ $target | replace "." "-" | replace "/" "-" }}
    {{- if eq $part._1 "v1" }}
    namespaceSelector: {{ toJson $config.managedJobsNamespaceSelector }}
    {{- end }}
    rules:
      - apiGroups: [{{ quote $part._0 }}]
        apiVersions: [{{ $part._1 }}]
        resources: [{{ $part._2 }}s]
        operations: [CREATE{{ if eq $verb "validate" }}, UPDATE{{ end }}]
  {{- end }}
{{- end }}
