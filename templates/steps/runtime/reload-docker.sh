# Docker reads its runtimes, mirrors and insecure registries again on SIGHUP, and stops no container.
systemctl kill --kill-who=main --signal=HUP docker.service
rm -f /var/lib/gkube/pending/docker-registries
