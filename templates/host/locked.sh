# Goes before every script that changes a host. A step whose connection was lost may still be
# running, and gkube then waits for it and gathers facts again.
: "${lock:?}"
set -eu
# After any run of apt, Ubuntu's needrestart would restart other people's services.
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l NEEDRESTART_SUSPEND=1
mkdir -p /run/gkube /var/lib/gkube/pending
chmod 700 /run/gkube /var/lib/gkube
exec 9>"/run/gkube/$lock.lock"
flock -n 9 || {
    echo 'gkube: the step is still running'
    exit 76
}

# The command's output goes to a file first, so that a lost connection cannot end it half way.
logged() {
    logged_status=0
    (trap '' HUP && "$@") >"/var/lib/gkube/$lock.log" 2>&1 || logged_status=$?
    cat "/var/lib/gkube/$lock.log"
    return "$logged_status"
}
