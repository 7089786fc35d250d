# Boot loads nouveau from the initramfs, which has its own copy of the blacklist.
if command -v update-initramfs >/dev/null 2>&1; then
    logged update-initramfs -u -k all
elif command -v dracut >/dev/null 2>&1; then
    logged dracut --force --regenerate-all
fi
rm -f /var/lib/gkube/pending/initramfs
