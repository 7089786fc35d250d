# Grants or revokes directories and booleans for containers, and records what they have.
: "${verb:?}" "${items:?}" "${record:?}"

for item in $items; do
    if [ "$verb" = allow ]; then
        grep -qsxF "$item" "$record" || printf '%s\n' "$item" >>"$record"
    fi
    # The policy knows /run by one of two names, depending on its age, and refuses the other.
    case $verb:$item in
    allow:/*)
        mkdir -p "$item"
        semanage fcontext -a -t container_file_t "$item(/.*)?" ||
            case $item in /run/*) semanage fcontext -a -t container_file_t "/var$item(/.*)?" ;; *) exit 1 ;; esac
        restorecon -R "$item"
        ;;
    deny:/*)
        semanage fcontext -d "$item(/.*)?" || semanage fcontext -d "/var$item(/.*)?" || true
        # Without -F, restorecon leaves container_file_t alone.
        [ ! -e "$item" ] || restorecon -RF "$item"
        ;;
    allow:*) setsebool -P "$item" on ;;
    deny:*) setsebool -P "$item" off ;;
    esac
done
[ "$verb" = allow ] || rm -f "$record"
