: "${file:?}"
sysctl -q -p "$file"
