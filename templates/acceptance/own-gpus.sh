# On a node without isolation a pod could see GPUs that a job has.
: "${gpus:?}"
listed=$(nvidia-smi --query-gpu=index,uuid --format=csv,noheader) || { echo "$listed" && exit 1; }
if [ "$(echo "$listed" | grep -c GPU-)" != "$gpus" ]; then
    echo "the pod was given $gpus GPUs, and sees these: $listed"
    exit 1
fi
echo "$listed" | sed 's/^/gpu /'
