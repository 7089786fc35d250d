# Removes the named containers, and no other: a newer one keeps its volume, and this fails.
: "${containers?}"
for container in $containers; do
    docker rm -f "$container" || ! docker inspect "$container" >/dev/null 2>&1
done

# Docker lists and removes these volumes only through the plugin, which needs a working driver.
if command -v docker >/dev/null 2>&1 && systemctl is-active --quiet nvidia-docker; then
    docker volume ls -q -f driver=nvidia-docker | xargs -r docker volume rm
fi
# They hold nothing but links to the driver's files, or copies of them.
rm -rf /var/lib/nvidia-docker/volumes
