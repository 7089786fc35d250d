# In KiB: no less than what the pods use.
awk '$1 == "MemTotal:" { total = $2 } $1 == "MemAvailable:" { printf "%.0f\n", total - $2 }' /proc/meminfo | found memory-used
