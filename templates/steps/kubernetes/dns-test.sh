# Runs in a pod. On a new cluster the name server may need a while.
: "${name:?}"
for _ in $(seq 60); do
    answer=$(timeout 2 nslookup -type=a "$name" 2>&1) && break
    sleep 1
done
echo "$answer"
