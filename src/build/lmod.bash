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

# Any text as a Lua string. Every byte that is not plainly harmless becomes a decimal escape, the @
# of the template's placeholders included.
lua_string() {
    local LC_ALL=C text=$1 quoted='' byte i
    for ((i = 0; i < ${#text}; i++)); do
        byte=${text:i:1}
        [[ $byte == [A-Za-z0-9\ /._,+-] ]] || printf -v byte '\\%03d' $(($(printf %d "'$byte") & 255))
        quoted+=$byte
    done
    printf '"%s"' "$quoted"
}

# render_modulefile TEMPLATE VERSION FLAVOUR PREFIX MODULEDIR [DEPENDENCY]...
render_modulefile() {
    local text version=$2 flavour=$3 prefix=$4 relative dependencies='' dependency
    text=$(<"$1")
    relative=$(realpath -ms --relative-to="$5/gpusolve" "$prefix")
    for dependency in "${@:6}"; do
        dependencies+=${dependencies:+, }$(lua_string "$dependency")
    done
    text=${text//@VERSION@/"$(lua_string "$version")"}
    text=${text//@FLAVOUR@/"$(lua_string "$flavour")"}
    text=${text//@PREFIX@/"$(lua_string "$prefix")"}
    text=${text//@RELATIVE_PREFIX@/"$(lua_string "$relative")"}
    printf '%s\n' "${text//@DEPENDENCIES@/"$dependencies"}"
}
