# The proxy that the host's logins, apt or dnf use. An indented line of a profile may never run.
grep -HiE '^(export +)?[a-z_]*proxy[a-z_]*=' /etc/environment /etc/profile /etc/profile.d/*.sh | found proxy-variable
! grep -qsiE 'proxy' /etc/apt/apt.conf /etc/apt/apt.conf.d/* || apt-config dump --format '%f=%v%n' Acquire::https::Proxy Acquire::http::Proxy |
    found proxy-apt
grep -hE '^proxy(_username|_password)? *=' /etc/dnf/dnf.conf /etc/yum.conf | found proxy-dnf
{
    for service in containerd docker; do
        settings=$(systemctl show -p Environment -p EnvironmentFiles $service)
        # shellcheck disable=SC2046 # a list of files
        printf '%s\n' "$settings" | grep -qi 'https_proxy=' - $(printf '%s\n' "$settings" |
            sed -n '/gkube-proxy/d; s/^EnvironmentFiles*=\([^ ]*\).*/\1/p') && echo $service
    done
    ! grep -qs '"proxies"' /etc/docker/daemon.json || echo docker
} | found runtime-has-proxy
