# A kubelet checks its gates and then stops, because it cannot read this --config.
: "${kubelet:?}" "${gates:?}"
! timeout 20 "$kubelet" --feature-gates="$gates" --config=/dev/null/none 2>&1 |
    grep -m 1 -oE '(unrecognized feature gate|cannot set feature gate)[^"]*'
