# shellcheck shell=bash

# Prints the script that defines Lmod's `module` function in Bash.
lmod_init_script() {
    local root
    for root in "${LMOD_PKG:-}" /usr/share/lmod/lmod /usr/local/lmod/lmod /opt/apps/lmod/lmod; do
        if [[ -n $root && -r $root/init/bash ]]; then
            echo "$root/init/bash"
            return
        fi
    done
    return 1
}
