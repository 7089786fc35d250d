# The proxy that the host's logins, apt or dnf use. An indented line of a profile may never run.
grep -HiE '^(export +)?[a-z_]*proxy[a-z_]*=' /etc/environment /etc/profile /etc/profile.d/*.sh | found proxy-variable
! grep -qsiE 'proxy' /etc/apt/apt.conf /etc/apt/apt.conf.d/* || apt-config dump --format '%f=%v%n' Acquire::https::Proxy Acquire::http::Proxy |
    found proxy-apt
grep -hE '^proxy(_username|_password)? *=' /etc/dnf/dnf.conf /etc/yum.conf | found proxy-dnf
if systemctl show -p Environment containerd docker | grep -qi 'https_proxy=' || grep -qs '"proxies"' /etc/docker/daemon.json; then
    echo yes | found runtime-has-proxy
fi
