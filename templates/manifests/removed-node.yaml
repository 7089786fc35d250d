apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ${name}
  labels: {gkube/removed-node: "true"}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [nodes]}
      # So that its certificate expires.
      - {apiGroups: [certificates.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [certificatesigningrequests]}
  validations:
    - expression: ${expression}
      message: ${message}
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ${name}
  labels: {gkube/removed-node: "true"}
spec:
  policyName: ${name}
  validationActions: [Deny]
---
# For servers without those two kinds: a webhook that nothing answers refuses whatever it matches.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: ${name}
  labels: {gkube/removed-node: "true"}
webhooks:
  - name: node-was-removed.gkube.invalid
    clientConfig: {url: "https://127.0.0.1:1/"}
    failurePolicy: Fail
    sideEffects: None
    admissionReviewVersions: [v1]
    timeoutSeconds: 1
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [nodes]}]
    objectSelector:
      matchLabels:
        kubernetes.io/hostname: ${node}
