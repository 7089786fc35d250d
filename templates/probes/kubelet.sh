# How the kubelet is started, and whether it accepts the inventory's feature gates.
[ -n "${gates?}" ] || [ ! -e /var/lib/gkube/joined ] || exit 0

# The last ExecStart outside gkube's drop-in, on one line.
command=$(systemctl cat kubelet.service | awk '
    /^# \// { ours = ($0 ~ /zz-gkube\.conf$/) }
    { $0 = held $0; held = "" }
    /^ExecStart=/ && sub(/\\$/, " ") { held = $0; next }
    !ours && sub(/^ExecStart=/, "") { command = $0 }
    END { print command }')
[ -z "$command" ] || printf '%s\n' "$command" | found kubelet-command

pid=$(systemctl show -p MainPID kubelet.service | cut -d= -f2)
if arguments=$(tr '\0' '\n' <"/proc/${pid:-0}/cmdline"); then
    printf '%s\n' "$arguments" | found kubelet-argument
    config=$(printf '%s\n' "$arguments" | sed -n '/^--config$/ { n; p; }; s/^--config=//p' | tail -n 1)
    show_file "$config" && show_file "/var/lib/gkube/original$config"
fi

kubelet=${command%% *}
case ${kubelet:=/usr/local/bin/kubelet} in
kubelet | */kubelet) version=$(timeout 20 "$kubelet" --version) || exit 0 ;;
*) exit 0 ;;
esac
printf '%s\n' "$version" | found kubelet-version
[ -n "$gates" ] || exit 0

# From 1.10 a kubelet checks its gates and then stops, because it cannot read this --config.
case $version in
*' v1.'[0-9].*) ;;
*)
    timeout 20 "$kubelet" --feature-gates="$gates" --config=/dev/null/none 2>&1 |
        grep -m 1 -oE '(unrecognized (feature gate|key)|cannot set feature gate)[^"]*' |
        found kubelet-complaint | grep . || exit 0
    ;;
esac
timeout 20 "$kubelet" --help 2>&1 | grep -oE '[A-Za-z0-9]+=true\|false' | cut -d= -f1 | found kubelet-gate
