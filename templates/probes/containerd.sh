# The files that containerd's configuration imports, with gkube's records of them. One too many does
# no harm: gkube parses them, and decides which ones apply.
imports() {
    folder=${1%/*} awk '
        /^[^#]*imports["\047]?[ \t]*=/ { inside = 1; sub(/^[^=]*=/, "") }
        inside {
            rest = $0
            while (match(rest, /"[^"]*"|\047[^\047]*\047|[]#]/)) {
                word = substr(rest, RSTART, RLENGTH)
                rest = substr(rest, RSTART + RLENGTH)
                if (word == "#") break
                if (word == "]") exit
                print (word ~ /^.\// ? "" : ENVIRON["folder"] "/") substr(word, 2, length(word) - 2)
            }
        }' "$1"
}

follow() {
    case $seen in *"$IFS$1$IFS"*) return ;; esac
    seen=$seen$1$IFS
    show_file "$1" || return
    printf '%s\n' "$1" | found containerd-file
    show_file "/var/lib/gkube/original$1"
    show_file "/var/lib/gkube/original$1.edits"
    for import in $(imports "$1"); do
        follow "$(realpath -ms "$import")"
    done
}

IFS='
'
seen=$IFS
follow /etc/containerd/config.toml
