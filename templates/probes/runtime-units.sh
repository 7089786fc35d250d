# What a runtime's command line is made from: its unit's files, and their variables.
for service in containerd docker; do
    unit=$(systemctl show -p FragmentPath -p DropInPaths -p EnvironmentFiles -p Environment "$service.service")
    printf '%s\n' "$unit" | found "$service-unit"
    for file in $(printf '%s\n' "$unit" | sed '/^Environment=/d; s/^[^=]*=//; s/ (ignore_errors=.*//'); do
        show_file "$file"
    done
done

# And the limits that it has where those files set none.
systemctl show -p DefaultLimitNOFILE -p DefaultLimitNOFILESoft -p DefaultLimitMEMLOCK -p DefaultLimitMEMLOCKSoft |
    found default-limit
