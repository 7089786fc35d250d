: "${modules:?}"
for module in $modules; do
    modprobe "$module" || {
        dmesg 2>/dev/null | grep -iE "NVRM|$module" | tail -n 5
        exit 1
    }
done
