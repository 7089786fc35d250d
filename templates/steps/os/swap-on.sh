if [ -s /var/lib/gkube/masked-swap ]; then
    xargs -d '\n' systemctl --no-reload unmask -- </var/lib/gkube/masked-swap
    rm /var/lib/gkube/masked-swap
fi
swapon -a || echo "swap comes back at the next boot"
