built() {
    for module in nvidia nvidia-current nvidia-current-open; do
        ! modinfo -F version "$module" >/dev/null 2>&1 || return 0
    done
    return 1
}

# Another module's failure does not matter here.
built || logged dkms autoinstall -k "$(uname -r)" || true
built || {
    echo "there is no NVIDIA module for kernel $(uname -r)" >&2
    explain_build
    exit 1
}
