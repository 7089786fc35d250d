# Prints the packages after $1, with NAME-GLOB|newest as NAME-GLOB if the command $1 prints something
# for that, and else as NAME.
choose_versions() {
    lister=$1
    shift
    for package; do
        wanted=${package%'|newest'}
        [ "$wanted" = "$package" ] || [ -n "$("$lister" "$wanted" 2>/dev/null)" ] || wanted=${wanted%-*}
        printf '%s\n' "$wanted"
    done
}
