# Restarts the API server, with a new `manifest` if there is one, which is rolled back if it fails.
# The kubelet starts whatever is in its directory, so nothing is prepared or kept there.
: "${manifest?}" "${expected:?}"
cd /etc/kubernetes || exit
live=manifests/kube-apiserver.yaml before=/var/lib/gkube/kube-apiserver-before.yaml

flag() { sed -n "s/^ *- --$1=//p" "$live" | tail -n 1; }
settings() { grep -aoE -e '--(encryption-provider-config|audit-policy-file)=[-/._a-z]*' "$1" | sort; }

# A process that is new, and has the manifest's flags.
await() {
    deadline=$(($(date +%s) + 240))
    until pid=$(static_pod kube-apiserver | grep -vxF "${old:-none}" | head -n 1) && [ -n "$pid" ] &&
        [ "$(settings "/proc/$pid/cmdline")" = "$(settings "$live")" ] && [ "$(static_pod kube-apiserver)" = "$pid" ] &&
        curl -fs --noproxy '*' --cacert pki/ca.crt -m 5 -o /dev/null "https://$(flag advertise-address):$(flag secure-port)/readyz"; do
        [ "$(date +%s)" -lt "$deadline" ] || return 1
        sleep 0.5
    done
}

install_manifest() {
    (umask 077 && cat >.gkube-new) && sync .gkube-new && mv -f .gkube-new "$live" || return 1
    [ ! -e /sys/fs/selinux/enforce ] || restorecon "$live" || true
}

restart() {
    old=$(static_pod kube-apiserver)
    : >/var/lib/gkube/pending/kube-apiserver
    if [ -n "$manifest" ]; then
        cp -p "$live" "$before" && printf '%s' "$manifest" | install_manifest || return 1
        # Left to the kubelet, the old one would wait for its watches to end.
        sleep 2
    fi
    [ "$(static_pod kube-apiserver)" != "$old" ] || end_static_pods kube-apiserver
    if await; then
        rm -f "$before" /var/lib/gkube/pending/kube-apiserver
        return 0
    fi
    echo "the API server did not come back. Its last log lines:"
    find /var/log/pods/kube-system_kube-apiserver-*/ -name '*.log' -exec ls -tr {} + | tail -n 1 | xargs -r tail -n 3 | cut -c1-400
    [ -n "$manifest" ] || return 1
    old=
    install_manifest <"$before" && await && echo "its manifest was rolled back, and it runs again"
    return 1
}

if [ "$(sha256sum <"$live" | cut -d' ' -f1)" != "$expected" ]; then
    echo "/etc/kubernetes/$live has just been changed by something else"
    exit 1
fi
logged restart
