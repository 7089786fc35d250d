# The objects, by path, that gkube 0.1.0 leaves for `jupyter: {node: n1, image: "lab:1"}`.
# Their hashes cover the password, which was generated for this sample.
/api/v1/namespaces/gkube-addons:
  apiVersion: v1
  kind: Namespace
  metadata:
    name: gkube-addons
    annotations:
      gkube/applied: "098544c4f3f4625e"
/api/v1/namespaces/gkube-addons/secrets/jupyter:
  apiVersion: v1
  kind: Secret
  metadata:
    namespace: gkube-addons
    name: jupyter
    annotations:
      gkube/revision: efge435nbx4a
      gkube/addon: jupyter
      gkube/applied: "99d1e26d343774d7"
  data:
    password: eGFuaGN0dWU2Y3c3MHpsdTZuOTNrbTdl
/api/v1/namespaces/gkube-addons/services/jupyter:
  apiVersion: v1
  kind: Service
  metadata:
    namespace: gkube-addons
    name: jupyter
    annotations:
      gkube/addon: jupyter
      gkube/applied: "701363a0afee52a9"
  spec:
    type: ClusterIP
    selector:
      name: gkube-jupyter
    ports:
    - port: 80
      targetPort: 8888
/apis/apps/v1/namespaces/gkube-addons/deployments/jupyter:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    namespace: gkube-addons
    name: jupyter
    annotations:
      gkube/addon: jupyter
      gkube/applied: "6db3441c53e03f98"
  spec:
    strategy:
      type: Recreate
    selector:
      matchLabels:
        name: gkube-jupyter
    template:
      metadata:
        labels:
          name: gkube-jupyter
          gkube/revision: "71a4a44de49866a9"
        annotations:
          gkube/password: efge435nbx4a
      spec:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
              - matchFields:
                - key: metadata.name
                  operator: In
                  values:
                  - n1
        automountServiceAccountToken: false
        enableServiceLinks: false
        volumes:
        - name: home
          hostPath:
            path: /srv/gkube/notebooks
            type: DirectoryOrCreate
        initContainers:
        - name: own-home
          image: lab:1
          command:
          - sh
          - "-c"
          - "[ -n \"$(ls -A /home/jovyan)\" ] || chown 1000:100 /home/jovyan"
          env:
          - name: NVIDIA_VISIBLE_DEVICES
            value: void
          securityContext:
            runAsUser: 0
          volumeMounts:
          - name: home
            mountPath: /home/jovyan
        containers:
        - name: notebook
          image: lab:1
          env:
          - name: JUPYTER_TOKEN
            valueFrom:
              secretKeyRef:
                name: jupyter
                key: password
          resources:
            limits:
              nvidia.com/gpu: "1"
          readinessProbe:
            httpGet:
              path: /api
              port: 8888
            periodSeconds: 2
            failureThreshold: 30
          securityContext:
            allowPrivilegeEscalation: false
          volumeMounts:
          - name: home
            mountPath: /home/jovyan
  status:
    readyReplicas: 1
/api/v1/namespaces/kube-system/configmaps/gkube:
  data:
    addon.jupyter: "{\"objects\":[{\"apiVersion\":\"v1\",\"kind\":\"Secret\",\"metadata\":{\"namespace\":\"gkube-addons\",\"name\":\"jupyter\"}},{\"apiVersion\":\"v1\",\"kind\":\"Service\",\"metadata\":{\"namespace\":\"gkube-addons\",\"name\":\"jupyter\"}},{\"apiVersion\":\"apps/v1\",\"kind\":\"Deployment\",\"metadata\":{\"namespace\":\"gkube-addons\",\"name\":\"jupyter\"}}]}"
