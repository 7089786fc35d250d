apiVersion: v1
kind: Secret
metadata:
  namespace: ${team}
  name: jupyter
data:
  password: ${password}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  namespace: ${team}
  name: jupyter
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 20Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: ${team}
  name: jupyter
  labels:
    gkube/team: ${team}
spec:
  # The old pod holds the GPUs that the new one needs.
  strategy: {type: Recreate}
  selector:
    matchLabels: {name: gkube-jupyter}
  template:
    metadata:
      labels: {name: gkube-jupyter}
    spec:
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      automountServiceAccountToken: false
      # A Service named jupyter would set JUPYTER_PORT.
      enableServiceLinks: false
      securityContext: {fsGroup: 100, fsGroupChangePolicy: OnRootMismatch}
      volumes:
        - {name: home, persistentVolumeClaim: {claimName: jupyter}}
        - {name: shm, emptyDir: {medium: Memory}}
      containers:
        - name: notebook
          image: ${image}
          env:
            - name: JUPYTER_TOKEN
              valueFrom: {secretKeyRef: {name: jupyter, key: password}}
            - {name: NOTEBOOK_ARGS, value: --ServerApp.ip=127.0.0.1}
            - ${no_gpus}
          resources: ${resources}
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: home, mountPath: /home/jovyan}
            - {name: shm, mountPath: /dev/shm}
