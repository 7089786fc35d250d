# Issues the API server's certificate again, beside the old one. The server notices it by itself.
: "${config:?}"
pki=/etc/kubernetes/pki work=/run/gkube/api-certificate
rm -rf "$work"
mkdir "$work"
trap 'rm -rf "$work"' EXIT
cp "$pki/ca.crt" "$pki/ca.key" "$work"
printf '%s' "$config" | sed "/^kind: ClusterConfiguration\$/a certificatesDir: $work" >"$work/kubeadm.yaml"
kubeadm init phase certs apiserver --config "$work/kubeadm.yaml"
for kind in key crt; do cp -p "$work/apiserver.$kind" "$pki/.gkube.$kind"; done
sync "$pki/.gkube.key" "$pki/.gkube.crt"
for kind in key crt; do mv "$pki/.gkube.$kind" "$pki/apiserver.$kind"; done
