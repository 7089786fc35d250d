# Only a head start: the kubelet pulls whatever fails here, with the runtime's own mirrors.
: "${images:?}" "${runtime:?}" "${logins?}"
for image in $images; do
    if [ "$runtime" = docker ]; then
        timeout 300 docker ${logins:+--config "$logins"} pull -q "$image"
    else
        timeout 300 ctr -n k8s.io images pull --hosts-dir /etc/containerd/certs.d "$image" >/dev/null
    fi || echo "$image is left to the kubelet" &
done
wait
