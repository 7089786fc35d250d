# Runs in a pod.
: "${size:?}" "${gpus:?}"
#include acceptance/own-gpus.sh
program=$(command -v all_reduce_perf || echo all_reduce_perf_mpi)
NCCL_DEBUG=WARN timeout 600 "$program" -b "$size" -e "$size" -g "$gpus" -c 1
