# Kueue does not notice when a pod outside its queues frees a GPU, so a job could wait for ever beside
# idle ones. It looks again whenever a job of the cohort ends, as this one does without any pod.
apiVersion: v1
kind: Namespace
metadata:
  name: gkube-queues
  labels: {gkube/queued: "true"}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: gkube-retry}
spec:
  cohortName: gkube
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: gkube-queues}
  resourceGroups:
    - coveredResources: [pods]
      flavors: [{name: gkube-gpus, resources: [{name: pods, nominalQuota: "1"}]}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {namespace: gkube-queues, name: default}
spec: {clusterQueue: gkube-retry}
---
apiVersion: batch/v1
kind: CronJob
metadata: {namespace: gkube-queues, name: retry-waiting-jobs}
spec:
  schedule: "*/2 * * * *"
  concurrencyPolicy: Replace
  successfulJobsHistoryLimit: 0
  jobTemplate:
    spec:
      completions: 0
      template:
        spec:
          restartPolicy: Never
          containers: [{name: none, image: none}]
