# A host that is itself a container may be unable to change these.
for name in max_user_instances max_user_watches; do
    [ ! -w "/proc/sys/fs/inotify/$name" ] || echo "$name"
done | found writable-inotify
