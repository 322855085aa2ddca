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

# The same for Lmod or, failing that, Environment Modules.
module_init_script() {
    local root
    lmod_init_script && return
    for root in "${MODULESHOME:-}" /usr/share/Modules /usr/share/modules; do
        [[ -n $root && -r $root/init/bash ]] && echo "$root/init/bash" && return
    done
    return 1
}

# module_string lua|tcl TEXT: any text as a string. Every byte that is not plainly harmless becomes an
# escape, the @ of the template's placeholders included.
module_string() {
    local LC_ALL=C text=$2 quoted='' byte i escape='\\%03d'
    [[ $1 == lua ]] || escape='\\%03o'
    for ((i = 0; i < ${#text}; i++)); do
        byte=${text:i:1}
        # shellcheck disable=SC2059 # one of the two formats above
        [[ $byte == [A-Za-z0-9\ /._,+-] ]] || printf -v byte "$escape" $(($(printf %d "'$byte") & 255))
        quoted+=$byte
    done
    printf '"%s"' "$quoted"
}

# render_modulefile TEMPLATE VERSION FLAVOUR PREFIX MODULEDIR [DEPENDENCY]...
render_modulefile() {
    local text version=$2 flavour=$3 prefix=$4 relative dependencies='' dependency
    local language=lua separator=', '
    [[ $1 == *.lua.in ]] || language=tcl separator=' '
    text=$(<"$1")
    relative=$(realpath -ms --relative-to="$5/gpusolve" "$prefix")
    for dependency in "${@:6}"; do
        dependencies+=${dependencies:+$separator}$(module_string $language "$dependency")
    done
    text=${text//@VERSION@/"$(module_string $language "$version")"}
    text=${text//@FLAVOUR@/"$(module_string $language "$flavour")"}
    text=${text//@PREFIX@/"$(module_string $language "$prefix")"}
    text=${text//@RELATIVE_PREFIX@/"$(module_string $language "$relative")"}
    printf '%s\n' "${text//@DEPENDENCIES@/"$dependencies"}"
}
