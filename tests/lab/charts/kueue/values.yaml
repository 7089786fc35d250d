controllerManager:
  manager:
    image: {repository: registry.k8s.io/kueue/kueue}
