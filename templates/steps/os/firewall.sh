# Allows or revokes rules, each a line "TOOL WHAT SOURCE", and keeps a record of those in force.
: "${verb:?}" "${rules:?}" "${kept?}" "${address?}" "${record:?}"

# Packets from other nodes meet the zone of the node's interface, or one that claims their source.
peer_zones() {
    device=$(ip -o -4 address show | address=$address awk 'index($4, ENVIRON["address"] "/") == 1 { print $2; exit }')
    firewall-cmd --get-zone-of-interface="${device:-none}" 2>/dev/null || firewall-cmd --get-default-zone
    firewall-cmd --get-active-zones | awk '/^[^ ]/ { zone = $1 } $1 == "sources:" && zone !~ /^(trusted|drop|block)$/ { print zone }'
}

edited_zones() { grep -ls "address=\"$source\"" /etc/firewalld/zones/*.xml | sed 's|.*/||; s|\.xml$||'; }

# Removing a rule that is not there is an error.
change_with() {
    if [ "$verb" = allow ]; then
        "$@" "--zone=$zone" "--add-$option"
    elif "$@" "--zone=$zone" "--query-$option"; then
        "$@" "--zone=$zone" "--remove-$option"
    fi
}

# Both runtime and permanent, since a reload would drop others' runtime-only rules.
change_zone() {
    if systemctl is-active --quiet firewalld; then
        change_with firewall-cmd
        change_with firewall-cmd --permanent
    elif command -v firewall-offline-cmd >/dev/null 2>&1; then
        change_with firewall-offline-cmd
    fi
}

change_firewalld() {
    option=rich-rule="rule family=\"ipv4\" source address=\"$source\" port port=\"${what%/*}\" protocol=\"${what#*/}\" accept"
    if [ "$what" = input ]; then
        option=source=$source
        zones=trusted
    elif [ "$verb" = revoke ]; then
        zones=$(edited_zones)
    else
        zones=${facing_peers:=$(peer_zones | grep -v '^no zone$' | sort -u)}
    fi
    for zone in $zones; do change_zone; done
}

change_ufw() {
    command -v ufw >/dev/null 2>&1 || return 0
    set -- allow from "$source"
    case $what in */*) set -- "$@" to any port "${what%/*}" proto "${what#*/}" ;; esac
    if [ "$verb" = revoke ]; then set -- delete "$@"; else set -- "$@" comment gkube; fi
    [ "$what" != forward ] || set -- route "$@"
    ufw "$@"
}

# ufw empties its chain of rules and fills it again whenever it deletes one, which would drop pods'
# packets. For that time, the rules that stay are also in the chain that comes next.
stand_in_for_ufw() {
    printf '%s\n' "$kept" | while read -r tool what source; do
        [ "$tool" = ufw ] || continue
        case $what in
        */*) iptables -w "$1" ufw-after-input -s "$source" -p "${what#*/}" --dport "${what%/*}" -j ACCEPT ;;
        *) iptables -w "$1" "ufw-after-$what" -s "$source" -j ACCEPT ;;
        esac
    done
}

trap 'stand_in_for_ufw -D' EXIT
stand_in_for_ufw -I
touch "$record"
printf '%s\n' "$rules" | while read -r tool what source; do
    rule="$tool $what $source"
    [ "$verb" = revoke ] || grep -qxF "$rule" "$record" || printf '%s\n' "$rule" >>"$record"
    case $tool in
    firewalld) change_firewalld ;;
    ufw) change_ufw ;;
    esac </dev/null
    if [ "$verb" = revoke ]; then
        grep -vxF "$rule" "$record" >"$record.new" || true
        mv "$record.new" "$record"
    fi
done
[ -s "$record" ] || rm "$record"
