# "SECONDS NAMESPACE NAME" for each pod that runs, with its age: for when the API cannot say.
running=$(cat /proc/[0-9]*/cgroup | tr _ - | grep -oE 'pod[-0-9a-f]{36}' | sort -u) now=$(date +%s)
for folder in /var/log/pods/*_*_*; do
    case $running in *"pod${folder##*_}"*) ;; *) continue ;; esac
    born=$(stat -c %W "$folder") pod=${folder##*/}
    [ "$born" -gt 0 ] || born=$(stat -c %Y "$folder")
    echo "$((now - born)) ${pod%_*}" | tr _ ' '
done | found running-pod
