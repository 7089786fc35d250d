# A kubelet whose certificate has expired asks for a new one with the token in this file.
: "${kubeconfig:?}"
bootstrap=/etc/kubernetes/bootstrap-kubelet.conf current=/var/lib/kubelet/pki/kubelet-client-current.pem
trap 'rm -f "$bootstrap"' EXIT
(umask 077 && printf '%s' "$kubeconfig" >"$bootstrap")

old=$(sha256sum <"$current")
deadline=$(($(date +%s) + 180))
systemctl restart kubelet
while [ "$(sha256sum <"$current")" = "$old" ]; do
    [ "$(date +%s)" -lt "$deadline" ] || exit 1
    sleep 0.5
done
