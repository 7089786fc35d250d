apiVersion: kubeadm.k8s.io/v1beta3
kind: InitConfiguration
bootstrapTokens:
- token: abcdef.0123456789abcdef
  ttl: "15m"
localAPIEndpoint:
  advertiseAddress: "192.0.2.10"
nodeRegistration:
  name: m1
  criSocket: unix:///run/containerd/containerd.sock
  taints:
  - key: team
    value: vision
    effect: PreferNoSchedule
  - key: node-role.kubernetes.io/control-plane
    effect: NoSchedule
  kubeletExtraArgs:
    node-ip: "192.0.2.10"
    hostname-override: m1
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
clusterName: gkube
kubernetesVersion: v1.30.14
controlPlaneEndpoint: "192.0.2.10:6443"
imageRepository: registry.k8s.io
dns:
  imageRepository: registry.k8s.io/coredns
apiServer:
  certSANs:
  - "127.0.0.1"
  - localhost
  - m1.example.com
networking:
  podSubnet: "10.244.0.0/16"
  serviceSubnet: "10.96.0.0/12"
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
maxPods: 64
cgroupDriver: systemd
featureGates:
  CPUManagerPolicyAlphaOptions: true
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: JoinConfiguration
discovery:
  file:
    kubeConfigPath: /run/gkube/discovery.conf
  tlsBootstrapToken: abcdef.0123456789abcdef
nodeRegistration:
  name: n1
  criSocket: unix:///run/containerd/containerd.sock
  taints:
  - key: team
    value: vision
    effect: PreferNoSchedule
  kubeletExtraArgs:
    node-ip: "192.0.2.21"
    hostname-override: n1
