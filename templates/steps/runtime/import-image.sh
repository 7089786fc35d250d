# The label keeps the kubelet from collecting an image that could not be pulled again.
: "${runtime:?}" "${archive:?}" "${image:?}"
trap 'rm -f "$archive"' EXIT
if [ "$runtime" = docker ]; then
    logged docker load -q -i "$archive"
else
    logged ctr -n k8s.io images import "$archive"
    ctr -n k8s.io images label "$image" io.cri-containerd.pinned=pinned >/dev/null
fi
