# Until etcd has dropped old revisions and rewritten its file, they are in every snapshot.
revision=$(etcdctl endpoint status -w fields | sed -n 's/^"Revision" : //p')
output=$(etcdctl --command-timeout 5m compaction --physical "$revision" 2>&1) ||
    case $output in *'has been compacted'*) ;; *) echo "$output" >&2 && exit 1 ;; esac
etcdctl --command-timeout 5m defrag --cluster
