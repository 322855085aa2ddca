# shellcheck shell=bash
# A module tree that several prefixes share. It uses install.sh's variables and messages.
# shellcheck disable=SC2154,SC2034
#
# Each install has VERSION-FLAVOUR.lua. VERSION.lua is a copy of the most capable of them, and Lmod
# ranks it above them all. Each has a twin in Tcl, without the ending, for Environment Modules.

outdated_modules=()
# By version, the modulefile that is about to have the plain name.
declare -A plain_modules=()
default_marker="-- Written by gpusolve's install.sh, to keep a GPU build the default."
tcl_marker="# Written by gpusolve's install.sh"

is_own_tcl() {
    [[ $(sed -n 2p "$1") == "$tcl_marker"* ]]
}

# queue_module SOURCE.lua DESTINATION.lua: with its twin.
queue_module() {
    local source
    source=$(realpath -- "$1")
    queue_file "$source" "$2" || return
    if [[ -f ${source%.lua} ]]; then
        queue_file "${source%.lua}" "${2%.lua}"
    else
        outdated_modules+=("${2%.lua}")
    fi
}

# Empty for a modulefile that is not ours.
module_link() {
    [[ ! -f $1 ]] || sed -n 's/^local flavour = "link \([a-z]*\),.*/\1/p' "$1"
}

# require_own_modules FOLDER: none of the names that this version may take is a site's own file.
require_own_modules() {
    local file
    for file in "$1/$version"{,-pruned,-shared,-slim,-cpu}.lua; do
        [[ ! -f $file || -n $(module_link "$file") ]] ||
            die "$file was not written by install.sh; move it away, or change --moduledir"
        [[ ! -f ${file%.lua} ]] || is_own_tcl "${file%.lua}" ||
            die "${file%.lua} was not written by install.sh; move it away, or change --moduledir"
    done
}

module_rank() {
    case $(module_link "$1") in
    pruned | shared) echo 3 ;;
    slim) echo 2 ;;
    none) echo 1 ;;
    *) echo 0 ;;
    esac
}

# The inverse of module_string for Lua, without the quotes.
lua_text() {
    local text=$1
    while [[ $text =~ ^([^\\]*)\\([0-9]{3})(.*)$ ]]; do
        printf '%s%b' "${BASH_REMATCH[1]}" "\\x$(printf %02x $((10#${BASH_REMATCH[2]})))"
        text=${BASH_REMATCH[3]}
    done
    printf '%s' "$text"
}

# module_root FILE: the tree that it would load, found as the modulefile finds it. Fails if none.
module_root() {
    local relative absolute root name=${1##*/}
    [[ -f $1 ]] || return
    relative=$(lua_text "$(sed -n 's/^for step in string.gmatch("\([^"]*\)".*/\1/p' "$1")")
    absolute=$(lua_text "$(sed -n 's/^    root = "\([^"]*\)"$/\1/p' "$1")")
    name=${name%.lua}
    for root in "$(realpath -ms -- "${1%/*}/$relative")" "$destdir$absolute"; do
        [[ -f $root/bin/gpusolve && -f $root/modulefiles/gpusolve/${name%%-*}.lua ]] || continue
        echo "$root"
        return
    done
    return 1
}

# queue_other_versions FOLDER: the version that the prefix held gives up its names. After a step
# back to an earlier one, they would be Lmod's default and load nothing.
queue_other_versions() {
    local file name heir root
    for file in "$1"/*.lua; do
        name=$(basename -- "$file" .lua)
        [[ ${name%%-*} != "$version" && $(module_root "$file") -ef $destdir$prefix ]] || continue
        for heir in "$1/$name"-{pruned,shared,slim,cpu}.lua; do
            root=$(module_root "$heir") || continue
            [[ ! $root -ef $destdir$prefix ]] || continue
            plain_modules[$name]=$heir
            queue_module "$heir" "$file" || return
            continue 2
        done
        outdated_modules+=("$file")
    done
}

# queue_tcl_default FILE VERSION: Environment Modules would rank a flavour's name above the plain
# one. A site with Lmod gets no such file, since Lmod cannot read one in a path with a space.
queue_tcl_default() {
    [[ -e $1 || -n ${MODULES_CMD:-} ]] || ! lmod_init_script >/dev/null || return 0
    printf '#%%Module\n%s.\nmodule-version gpusolve/%s default\n' "$tcl_marker" "$2" \
        >"$scratch/modulerc.tcl"
    queue_file "$scratch/modulerc.tcl" "$1"
}

# queue_default FOLDER: Lmod's default is the highest version, so where that is CPU only, the
# highest GPU build is named in its place.
queue_default() {
    local rc=$1/.modulerc.lua other file highest='' with_gpu=''
    if [[ -e $rc && $(head -n 1 "$rc") != "$default_marker" ]]; then
        outdated_modules+=("$1/.modulerc")
        return 0
    fi
    for file in "$1"/{default,.version,.modulerc}; do
        [[ -e $file || -L $file ]] || continue
        [[ $file != */.modulerc ]] || ! is_own_tcl "$file" || continue
        outdated_modules+=("$rc" "$1/.modulerc")
        return 0
    done
    while read -r other; do
        file=$1/$other.lua
        if [[ -n ${plain_modules[$other]:-} ]]; then
            file=${plain_modules[$other]}
        elif ! module_root "$file" >/dev/null || [[ $(module_root "$file") -ef $destdir$prefix ]]; then
            continue
        fi
        highest=$other
        [[ $(module_link "$file") == none ]] || with_gpu=$other
    done < <({ echo "$version" && find "$1/" -maxdepth 1 -name '*.lua' -printf '%f\n'; } |
        sed -nE 's/^([0-9]+(\.[0-9]+)*)(\.lua)?$/\1/p' | sort -uV)
    queue_tcl_default "$1/.modulerc" "${with_gpu:-$highest}" || return
    if [[ -z $with_gpu || $with_gpu == "$highest" ]]; then
        outdated_modules+=("$rc")
        return 0
    fi
    say "gpusolve/$highest is CPU only, so gpusolve/$with_gpu is the default module"
    printf '%s\nmodule_version("gpusolve/%s", "default")\n' "$default_marker" "$with_gpu" \
        >"$scratch/modulerc"
    queue_file "$scratch/modulerc" "$rc"
}

# queue_modules FILE FOLDER: FILE is the new install's modulefile. Sets `module` to its name.
queue_modules() {
    local plain=$2/$version.lua best=$1 file root
    if root=$(module_root "$2/$module_name.lua") && [[ ! $root -ef $destdir$prefix ]]; then
        say "gpusolve/$module_name will no longer load $root"
    fi
    queue_module "$1" "$2/$module_name.lua" || return
    for file in "$plain" "$2/$version"-{pruned,shared,slim,cpu}.lua; do
        [[ $file != "$2/$module_name.lua" ]] || continue
        root=$(module_root "$file") || continue
        if [[ $root -ef $destdir$prefix ]]; then
            [[ $file == "$plain" ]] || outdated_modules+=("$file")
            continue
        fi
        (($(module_rank "$file") <= $(module_rank "$best"))) || best=$file
    done
    if [[ $best != "$1" ]]; then
        module=gpusolve/$module_name
        say "gpusolve/$version stands for the $(module_link "$best") build; this one is $module"
    fi
    plain_modules[$version]=$best
    queue_other_versions "$2" && queue_default "$2" || return
    [[ $best == "$plain" ]] || queue_module "$best" "$plain"
}

remove_outdated_modules() {
    local file
    for file in "${outdated_modules[@]}"; do
        [[ $file != *.lua ]] || rm -f -- "$file"
        [[ ! -f ${file%.lua} ]] || ! is_own_tcl "${file%.lua}" || [[ $file == */.modulerc.lua ]] ||
            rm -f -- "${file%.lua}"
    done
}
