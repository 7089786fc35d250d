# A quota limits only the resources that it names.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: gkube-team-gpus}
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: gkube/team, operator: Exists}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  variables:
    - name: counted
      expression: ${counted}
  validations:
    - expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])).all(c,
        [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].all(amounts, amounts.all(name,
        name in variables.counted ||
        !name.matches('^(nvidia.com/(gpu|mig-)|aliyun.com/gpu|deviceclass.resource.kubernetes.io/.*nvidia.com)'))))
      messageExpression: "'a team can ask only for these GPU resources: ' + variables.counted.join(', ')"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: gkube-team-gpus}
spec: {policyName: gkube-team-gpus, validationActions: [Deny]}
