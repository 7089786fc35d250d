# Manifests that could replace the scheduler's, and the configuration that its flags may name.
manifest=/etc/kubernetes/manifests/kube-scheduler.yaml
if [ -f "$manifest" ]; then
    grep -lE 'name"?: *"?kube-scheduler"?[ ,]*$' /etc/kubernetes/manifests/* | grep -vxF "$manifest" | found scheduler-rival
    # A flag has the path inside the pod: the end of it is tried below every path in the manifest.
    for file in "$manifest" /var/lib/gkube/scheduler/original.yaml; do
        grep -qE -e '--(config|policy-config-file)\b' "$file" || continue
        named=$(grep -A1 -E -e '--(config|policy-config-file)\b' "$file" | grep -oE "/[^]\"' ,}]+")
        sed -n "s|.*path\"*: *[\"']*\(/[^]\"' ,}]*\).*|\1|p" "$file" | while read -r volume; do
            [ "$volume" = /etc/kubernetes/scheduler.conf ] || echo "$volume"
            for rest in $named; do
                while [ "$rest" != "${rest#*/}" ]; do
                    rest=${rest#*/}
                    echo "${volume%/}/$rest"
                done
            done
        done
    done | sort -u | while read -r file; do show_file "$file"; done
fi
