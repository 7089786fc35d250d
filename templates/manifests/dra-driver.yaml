apiVersion: v1
kind: ServiceAccount
metadata: {namespace: kube-system, name: gkube-dra-driver}
---
# The driver runs on every GPU node, and may publish only that node's GPUs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: gkube-dra-driver}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [resource.k8s.io], apiVersions: [v1], resources: [resourceslices], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
    - name: is-the-driver
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:gkube-dra-driver'
  validations:
    - expression: >-
        [(object == null ? oldObject : object).spec.?nodeName.orValue('')] ==
        request.userInfo.extra[?'authentication.kubernetes.io/node-name'].orValue([])
      message: the DRA driver can change only the ResourceSlices of its own node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: gkube-dra-driver}
spec: {policyName: gkube-dra-driver, validationActions: [Deny]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gkube-dra-driver}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [get, list, watch, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gkube-dra-driver}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gkube-dra-driver}
subjects: [{kind: ServiceAccount, namespace: kube-system, name: gkube-dra-driver}]
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.nvidia.com}
spec:
  extendedResourceName: ${resource}
  selectors:
    - cel: {expression: 'device.driver == "gpu.nvidia.com"'}
    - cel: {expression: 'device.attributes["gpu.nvidia.com"].type == "gpu"'}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {namespace: kube-system, name: gkube-test}
spec:
  spec:
    devices:
      requests: [{name: gpu, exactly: {deviceClassName: gpu.nvidia.com}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {namespace: kube-system, name: gkube-dra-driver}
spec:
  selector:
    matchLabels: {name: gkube-dra-driver}
  template:
    metadata:
      labels: {name: gkube-dra-driver}
    spec:
      # The second label keeps the device plugin off the node.
      nodeSelector: {nvidia.com/gpu.present: "true", gkube/plugin: dra}
      tolerations: [{operator: Exists}]
      priorityClassName: system-node-critical
      serviceAccountName: gkube-dra-driver
      volumes:
        - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry}}
        - {name: plugins, hostPath: {path: /var/lib/kubelet/plugins}}
        - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
        - {name: host, hostPath: {path: /}}
      containers:
        - name: driver
          image: ${image}
          command: [gpu-kubelet-plugin]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NAMESPACE, value: kube-system}
            - name: IMAGE_NAME
              value: ${image}
            - {name: CDI_ROOT, value: /var/run/cdi}
            - {name: HEALTHCHECK_PORT, value: "51516"}
            # It loads the host's libraries from /driver-root.
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
          startupProbe:
            grpc: {port: 51516, service: liveness}
            periodSeconds: 1
            timeoutSeconds: 10
            failureThreshold: 600
          livenessProbe:
            grpc: {port: 51516, service: liveness}
            periodSeconds: 30
            timeoutSeconds: 10
          securityContext: {privileged: true}
          volumeMounts:
            - {name: registry, mountPath: /var/lib/kubelet/plugins_registry}
            - {name: plugins, mountPath: /var/lib/kubelet/plugins}
            - {name: cdi, mountPath: /var/run/cdi}
            - {name: host, mountPath: /driver-root, mountPropagation: HostToContainer}
