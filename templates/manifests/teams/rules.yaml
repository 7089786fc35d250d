# Kubernetes' role `edit`, but without a way to make or borrow another identity.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gkube-member}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {gkube/aggregate-to-member: "true"}
    - matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
    # What operators such as Kubeflow's add to `edit`.
    - matchLabels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
      matchExpressions: [{key: kubernetes.io/bootstrapping, operator: DoesNotExist}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gkube-member-basics
  labels: {gkube/aggregate-to-member: "true"}
rules:
  - apiGroups: [""]
    resources: [configmaps, persistentvolumeclaims, pods, secrets, serviceaccounts, services]
    verbs: &edit [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [""]
    resources: [pods/attach, pods/eviction, pods/exec, pods/portforward]
    verbs: [get, create]
  - {apiGroups: [""], resources: [pods/ephemeralcontainers], verbs: [patch]}
  - apiGroups: [apps]
    resources: [deployments, deployments/scale, replicasets, replicasets/scale, statefulsets, statefulsets/scale]
    verbs: *edit
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: *edit}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: *edit}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: *edit}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceclaimtemplates], verbs: *edit}
  - {apiGroups: [kueue.x-k8s.io], resources: [localqueues, workloads], verbs: [get, list, watch]}
---
# What the Pod Security level `baseline` leaves open.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: gkube-teams}
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: gkube/team, operator: Exists}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods, services], operations: [CREATE, UPDATE]}
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE, UPDATE]}
  variables:
    - name: isNewPod
      expression: request.kind.kind == 'Pod' && oldObject == null
    # A member can run a pod as any ServiceAccount of the namespace.
    - name: isTrusted
      expression: >-
        (request.userInfo.username.startsWith('system:') &&
        !request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':')) ||
        authorizer.group('').resource('namespaces').check('update').allowed()
    - name: spec
      expression: dyn(object).spec
    - name: oldGates
      expression: "oldObject == null ? [] : dyn(oldObject).spec.?schedulingGates.orValue([])"
    - name: oldOwners
      expression: "oldObject == null ? [] : oldObject.metadata.?ownerReferences.orValue([])"
    - name: oldLabels
      expression: "oldObject == null ? {} : oldObject.metadata.?labels.orValue({})"
  validations:
    # An NFS volume could name the directory with every team's data.
    - expression: >-
        !variables.isNewPod || variables.spec.?volumes.orValue([]).all(v,
        has(v.configMap) || has(v.csi) || has(v.downwardAPI) || has(v.emptyDir) || has(v.ephemeral) ||
        has(v.image) || has(v.persistentVolumeClaim) || has(v.projected) || has(v.secret))
      message: a team's pod reaches storage only through a PersistentVolumeClaim
    - expression: >-
        !variables.isNewPod || !variables.spec.?priorityClassName.orValue('').startsWith('system-')
      message: a team's pod cannot have a system priority, which would preempt other teams' pods
    - expression: >-
        request.kind.kind != 'Service' || variables.isTrusted ||
        (variables.spec.?type.orValue('') in ['ClusterIP', 'ExternalName'] && !has(variables.spec.externalIPs))
      message: only an administrator can expose a Service outside the cluster; use kubectl port-forward
    # Kueue takes what has an owner for a part of a job that it has counted.
    - expression: >-
        request.kind.kind == 'Service' || variables.isTrusted ||
        object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false)) ==
        variables.oldOwners.filter(o, o.?controller.orValue(false))
      message: only a controller can own a Pod or a Job; remove metadata.ownerReferences
    - expression: >-
        variables.isTrusted ||
        (variables.oldGates.all(g, !g.name.startsWith('kueue.x-k8s.io/') || g in variables.spec.?schedulingGates.orValue([])) &&
        ['kueue.x-k8s.io/managed', 'batch.kubernetes.io/controller-uid'].all(l,
        !(l in variables.oldLabels) || object.metadata.?labels[?l].orValue('') == variables.oldLabels[l]))
      message: a pod cannot be taken out of its team's queue, or out of its Job
    - expression: variables.isTrusted || oldObject != null || !variables.spec.?manualSelector.orValue(false)
      message: a Job cannot have a manualSelector, by which its pods could leave it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: gkube-teams}
spec: {policyName: gkube-teams, validationActions: [Deny]}
