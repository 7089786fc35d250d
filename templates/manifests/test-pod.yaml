apiVersion: v1
kind: Pod
metadata:
  namespace: kube-system
  name: ${name}
  labels:
    gkube/test: ${test}
spec:
  serviceAccountName: gkube-test
  priorityClassName: gkube-test
  restartPolicy: Never
  activeDeadlineSeconds: 600
  terminationGracePeriodSeconds: 1
  tolerations: [{operator: Exists}]
  # Through the scheduler, so that it cannot take a GPU that was just promised to another pod.
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchFields:
              - key: metadata.name
                operator: In
                values:
                  - ${node}
  containers:
    - name: test
      image: ${image}
      command: ${command}
      env: ${env}
      resources: ${resources}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
