# Lines of others' files that name a sysctl or a module that a node needs, as FILE:LINE:TEXT.
ufw=
! grep -qs '^ENABLED=yes' /etc/ufw/ufw.conf || ufw=/etc/ufw/sysctl.conf
grep -HnE '^[[:space:]]*-?/?net[./](ipv4[./](ip_forward|conf[./](all|\*)[./]forwarding)|bridge[./]bridge-nf-call-ip6?tables)[[:space:]]*=' \
    /etc/sysctl.d/*.conf /run/sysctl.d/*.conf /usr/local/lib/sysctl.d/*.conf /usr/lib/sysctl.d/*.conf /etc/sysctl.conf $ufw |
    found sysctl-line
grep -HnE '^[[:space:]]*(blacklist|install|alias)[[:space:]]+(overlay|bridge|br[-_]netfilter|vxlan|nvidia|nvidia[-_]uvm)([[:space:]]|$)' \
    /etc/modprobe.d/*.conf /usr/lib/modprobe.d/*.conf | found module-line
