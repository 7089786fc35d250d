apiVersion: v1
kind: Namespace
metadata:
  name: ${team}
  labels:
    gkube/team: ${team}
    pod-security.kubernetes.io/enforce: baseline
    # So that a Job whose pods will be refused says so at once.
    pod-security.kubernetes.io/warn: baseline
