apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
health: {healthProbeBindAddress: ":8081"}
metrics: {bindAddress: ":8443"}
webhook: {port: 9443}
leaderElection: {leaderElect: true}
clientConnection: {qps: 50, burst: 100}
controller:
  groupKindConcurrency: {Job.batch: 5, Pod: 5, Workload.kueue.x-k8s.io: 5}
managedJobsNamespaceSelector:
  matchLabels: {gkube/queued: "true"}
integrations:
  # The pods of a Deployment, and of whatever else is not listed, are queued one by one.
  frameworks:
    - batch/job
    - pod
    - jobset.x-k8s.io/jobset
    - kubeflow.org/jaxjob
    - kubeflow.org/mpijob
    - kubeflow.org/pytorchjob
    - kubeflow.org/tfjob
    - ray.io/raycluster
    - ray.io/rayjob
    - trainer.kubeflow.org/trainjob
# A job that has started whole is not stopped for losing a pod.
waitForPodsReady: {timeout: 30m, recoveryTimeout: 0s}
featureGates:
  DynamicResourceAllocation: ${has_dra}
  # It would stop the jobs of a node whose kubelet is away for 30 seconds.
  TASReplaceNodeDueToNotReadyOverFixedTime: false
resources:
  excludeResourcePrefixes: ${ignored}
  transformations: ${transformations}
  deviceClassMappings: [{name: nvidia.com/gpu, deviceClassNames: [gpu.nvidia.com]}]
