# Keeps the data that a runtime has left, where no runtime will take it for current.
: "${mark:?}" "${has_data?}"
from=$(sed -n 1p "$mark")
if [ -n "$has_data" ] && [ -d "$from" ]; then
    aside=$(mktemp -d "$from/before-data-dir.XXXX")
    find "$from/" -mindepth 1 -maxdepth 1 ! -name 'before-data-dir.*' ! -name lost+found -exec mv -t "$aside" {} +
fi
rm "$mark"
