# Succeeds if no reboot is needed.
: "${modules:?}"
for module in $modules; do
    modprobe -r "$module"
    [ ! -e "/sys/module/$module" ]
done
