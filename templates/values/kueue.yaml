controllerManager:
  # No team can start a pod without it, so it stays off the nodes that are drained most.
  nodeSelector: {node-role.kubernetes.io/control-plane: ""}
  tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}]
  readinessProbe: {initialDelaySeconds: 1, periodSeconds: 2, failureThreshold: 15}
  manager:
    priorityClassName: system-cluster-critical
    image:
      repository: ${image}
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 2Gi}
managerConfig:
  controllerManagerConfigYaml: ${configuration}
