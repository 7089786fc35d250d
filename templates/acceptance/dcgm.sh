# Runs in a pod. dcgmi's exit status repeats what its JSON says.
#include acceptance/own-gpus.sh
nv-hostengine >/dev/null || exit
timeout 1200 dcgmi diag --run software,memory,pcie,diagnostic --parameters diagnostic.test_duration=60 --json
[ $? != 124 ] || { echo 'DCGM did not end within 20 minutes' && exit 1; }
