# Who manages the memory of a GPU that shares it with the processor, and who has said so.
[ "$(uname -m)" = aarch64 ] || exit 0
grep -x 'CoherentGPUMemoryMode: "driver"' /proc/driver/nvidia/params | found driver-manages-memory
grep -l '^[^#]*NVreg_CoherentGPUMemoryMode' /etc/modprobe.d/*.conf /usr/lib/modprobe.d/*.conf | grep -v /gkube- | found own-memory-mode
