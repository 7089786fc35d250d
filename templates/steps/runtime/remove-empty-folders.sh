: "${folders:?}"
printf '%s\n' "$folders" | while read -r folder; do
    [ ! -d "$folder" ] || rmdir --ignore-fail-on-non-empty "$folder"
done
