# Written by gkube. No body is logged, since any object may hold a secret: a pod's variables do.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    resources: [{group: "", resources: [secrets]}]
  # What follows would push people's requests out of the log within days.
  - level: None
    nonResourceURLs: [/healthz*, /livez*, /readyz*, /version, /metrics]
  - level: None
    resources:
      - {group: "", resources: [events]}
      - {group: events.k8s.io}
      - {group: coordination.k8s.io, resources: [leases]}
  - level: None
    verbs: [get, list, watch]
    userGroups: ["system:nodes", "system:serviceaccounts:kube-system"]
  - level: None
    verbs: [get, list, watch]
    users: ["system:apiserver", "system:kube-controller-manager", "system:kube-scheduler"]
  - level: Metadata
