apiVersion: kueue.x-k8s.io/v1beta2
kind: Topology
metadata: {name: gkube-nodes}
spec:
  levels: [{nodeLabel: kubernetes.io/hostname}]
---
# With this one Kueue chooses each pod's node. Pods without GPUs get it too, so it has every node.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: gkube-nodes}
spec:
  topologyName: gkube-nodes
  nodeLabels: {kubernetes.io/os: linux}
---
# With this one it only counts.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: gkube-gpus}
