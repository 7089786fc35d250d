# Runs in a pod that asks for no GPU.
for device in /dev/nvidia[0-9]*; do
    [ -e "$device" ] || continue
    echo "the pod has $device"
    exit 1
done
echo 'no GPU is visible'
