apiVersion: v1
kind: ResourceQuota
metadata:
  namespace: ${team}
  name: gkube-share
  labels:
    gkube/team: ${team}
spec:
  hard: ${hard}
