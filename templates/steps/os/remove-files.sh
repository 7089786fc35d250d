: "${files:?}"
# shellcheck disable=SC2086 # a list of files
rm -f $files
