# Checks or changes etcd's membership for the master with this name or address:
#   may-stop, may-leave  succeed if the others keep a quorum
#   remove               removes it
#   make-room            removes what an earlier master left, so that this one can join
: "${verb:?}" "${name:?}" "${address?}"

# Prints "ID NAME WHOSE HEALTH" for each member. A learner has no vote, and counts as down.
survey() {
    members=$(etcdctl member list) || return 1
    printf '%s\n' "$members" | while IFS=, read -r id _ member peer client learner; do
        {
            whose=other health=down member=${member# }
            [ "$member" != "$name" ] || whose=namesake
            # Another master may have been given a dead one's address.
            if [ "${peer# }" = "https://$address:2380" ]; then
                [ "$verb" != make-room ] && [ "${member:-$name}" != "$name" ] || whose=this
            fi
            [ "$learner" = ' true' ] || [ -z "${client# }" ] ||
                ! etcdctl --endpoints "${client# }" --command-timeout 3s endpoint health >/dev/null 2>&1 || health=healthy
            echo "$id ${member:-unstarted} $whose $health"
        } &
    done | cat
}

count() { printf '%s\n' "$state" | grep -cE " ($1)\$" || true; }

is_safe() {
    others=$(count 'other .*') healthy=$(count 'other healthy') all=$(count '.*')
    case $verb in
    may-stop) [ "$others" = 0 ] || [ $((healthy * 2)) -gt "$all" ] ;;
    make-room) [ "$healthy" = "$others" ] && [ "$(count 'namesake healthy')" = 0 ] ;;
    *) [ $((healthy * 2)) -gt "$others" ] ;;
    esac
}

# Such a cluster keeps its etcd elsewhere.
[ -e /etc/kubernetes/manifests/etcd.yaml ] || [ "$verb" != may-stop ] || exit 0

# A master that has just restarted needs a moment.
deadline=$(($(date +%s) + 45))
until state=$(survey) && is_safe; do
    if [ "$(date +%s)" -ge "$deadline" ]; then
        printf '%s\n' "$state" | awk 'NF { print "etcd member " $2 " is " $4 }'
        exit 1
    fi
    sleep 2
done

case $verb in may-*) exit 0 ;; esac
for id in $(printf '%s\n' "$state" | awk '$3 != "other" { print $1 }'); do
    # etcd refuses for some seconds after any member has connected.
    until etcdctl member remove "$id"; do
        [ "$(date +%s)" -lt $((deadline + 30)) ] || exit 1
        sleep 2
    done
done
