# The list of installed packages stays, for a later purge. The identity goes last.
cd /var/lib/gkube || exit
rm -rf original pending/* kubelet.json joined ran-kubeadm adopted ./*.log etcd-before-* backup.* bundle driver-before.json certificates-before.tar
rm -rf /var/lib/etcd/etcd-before-*
rm -f host.json
