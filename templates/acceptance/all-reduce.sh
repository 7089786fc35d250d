# Runs in a pod, with a process for each GPU. The first pod is its own master.
: "${backend:?}" "${node_rank:?}" "${nodes:?}" "${processes:?}" "${program:?}"
export MASTER_ADDR="${MASTER_ADDR:-127.0.0.1}" MASTER_PORT=29517 WORLD_SIZE=$((nodes * processes)) NCCL_DEBUG=INFO
for process in $(seq 0 $((processes - 1))); do
    RANK=$((node_rank * processes + process)) LOCAL_RANK=$process NCCL_DEBUG_FILE=/tmp/nccl.$process \
        timeout 220 python3 -c "$program" "$backend" >"/tmp/output.$process" 2>&1 &
    started="${started-} $!"
done
status=0
for process in $started; do
    wait "$process" || status=1
done
cat /tmp/nccl.* 2>/dev/null | grep -e 'Using network' -e WARN | tail -n 20
tail -q -n 20 /tmp/output.*
exit $status
