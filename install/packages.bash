# shellcheck shell=bash
# Installs the system packages of packages.txt.

packages_file=$(dirname "${BASH_SOURCE[0]}")/packages.txt

package_is_installed() {
    local manager=$1 name
    for name in ${2//|/ }; do
        case $manager in
        apt) [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] ;;
        dnf) rpm -q "$name" &>/dev/null ;;
        esac && return
    done
    return 1
}

# missing_packages apt|dnf GROUP...
missing_packages() {
    local manager=$1 group apt dnf program names
    shift
    while read -r group apt dnf program; do
        [[ $manager == apt ]] && names=$apt || names=$dnf
        [[ " $* " == *" $group "* && $names != - ]] || continue
        [[ $program != - ]] && command -v "$program" >/dev/null && continue
        package_is_installed "$manager" "$names" || echo "$names"
    done <"$packages_file" | sort -u
}

# Of A|B, the first that apt has, or else the last.
available_apt_name() {
    local name
    for name in ${1//|/ }; do
        [[ $1 == *"|"* && -n $(apt-cache madison "$name" 2>/dev/null) ]] && break
    done
    echo "$name"
}

apt_install() {
    local as_root=() names=() entry
    if ((EUID != 0)); then
        command -v sudo >/dev/null || return
        as_root=(sudo)
    fi
    # One broken third-party source fails the update, and need not stop the install.
    "${as_root[@]}" apt-get -q update || true
    for entry; do names+=("$(available_apt_name "$entry")"); done
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -q -y -o DPkg::Lock::Timeout=120 --no-install-recommends install "${names[@]}"
}

# install_packages GROUP...: fails, with the command for an administrator, where it cannot.
install_packages() {
    local manager=dnf missing entry
    command -v apt-get >/dev/null && manager=apt
    mapfile -t missing < <(missing_packages "$manager" "$@")
    ((${#missing[@]})) || return 0
    [[ $manager == apt ]] && apt_install "${missing[@]}" && return
    {
        echo "These packages are missing, and could not be installed. As root, run:"
        if [[ $manager == apt ]]; then
            printf '  apt-get install'
            for entry in "${missing[@]}"; do printf ' %s' "$(available_apt_name "$entry")"; done
            echo
        else
            echo "  dnf install ${missing[*]}"
            echo "Some are in EPEL and CodeReady Builder (PowerTools)."
        fi
    } >&2
    return 1
}
