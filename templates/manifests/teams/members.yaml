apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: ${team}
  name: gkube-members
  labels:
    gkube/team: ${team}
  annotations:
    gkube/service-accounts: ${generation}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gkube-member}
subjects: ${subjects}
