apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: ${team}
  labels:
    gkube/team: ${team}
spec:
  cohortName: gkube
  namespaceSelector:
    matchLabels:
      gkube/team: ${team}
  preemption: {reclaimWithinCohort: Any, withinClusterQueue: Never}
  resourceGroups:
    - coveredResources:
        - ${resource}
        # A pod needs some resource with a quota to get a node from Kueue.
        - pods
      flavors:
        - name: ${flavor}
          resources:
            - name: ${resource}
              nominalQuota: ${share}
              borrowingLimit: ${borrow}
            - name: pods
              nominalQuota: ${pods}
---
# Kueue gives work that names no queue the one with this name.
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  namespace: ${team}
  name: default
  labels:
    gkube/team: ${team}
spec:
  clusterQueue: ${team}
