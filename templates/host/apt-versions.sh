# Prints the packages, with NAME=GLOB|newest as NAME=GLOB if apt has such a version, and else as NAME.
choose_versions() {
    for package; do
        wanted=${package%'|newest'}
        [ "$wanted" = "$package" ] || apt-cache show "$wanted" 2>/dev/null | grep -q '^Version:' ||
            wanted=${wanted%%=*}
        printf '%s\n' "$wanted"
    done
}

# Fills $1/all with the pins that apt will have once the other arguments are installed: one of
# NVIDIA's packages holds those that choose the driver's branch.
borrow_pins() (
    cd "$1" || exit
    shift
    mkdir all
    [ ! -d /etc/apt/preferences.d ] || cp -r /etc/apt/preferences.d/. all
    for package; do
        case $package in nvidia-driver-pinning-*) ;; *) continue ;; esac
        dpkg-query -W -f '${Package}\n' 'nvidia-driver-pinning-*' 2>/dev/null | xargs -r dpkg -L 2>/dev/null |
            sed -n 's|^/etc/apt/preferences.d/|all/|p' | xargs -r rm -f
        apt-get -q -o APT::Sandbox::User=root download "$package" >&2
        find . -maxdepth 1 -name '*.deb' -exec dpkg-deb -x {} unpacked \;
        cp -r unpacked/etc/apt/preferences.d/. all
    done
)
