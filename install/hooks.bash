# shellcheck shell=bash
# install.sh --hooks and --remove-hooks. It uses that script's variables and messages.
# shellcheck disable=SC2154,SC2034

# The files outside the prefix, and their templates in packaging/. An existing one is the admin's.
declare -A node_files=(
    [/etc/gpusolve/mps.conf]=mps.conf
    [/etc/tmpfiles.d/gpusolve.conf]=tmpfiles.conf
    [/etc/sysusers.d/gpusolve.conf]=sysusers.conf
)

node_setup() {
    sh "$source_dir/packaging/node-setup.sh" "$@"
}

# require_trusted PATH: nobody else can rewrite it, or a folder or link on the way to it from
# DESTDIR. A sticky folder may be on the way, since others cannot replace what is ours in it.
require_trusted() {
    local path=$1 on_the_way=${2:-false} owner mode target
    local refused="root would run or trust files there, so the hooks were not changed"
    while [[ $path != "$destdir" ]]; do
        if [[ -e $path || -L $path ]]; then
            read -r owner mode < <(stat -c '%u 0%a' -- "$path")
            ((owner == 0 || owner == EUID)) || die "$path belongs to user $owner; $refused"
            if [[ -L $path ]]; then
                [[ -e $path ]] || die "$path is a link that leads nowhere; $refused"
                target=$(readlink -- "$path")
                [[ $target == /* ]] || target=${path%/*}/$target
                require_trusted "$target" "$on_the_way"
            elif ((mode & 022)) && ! { $on_the_way && ((mode & 01000)); }; then
                die "$path can be written by its group or by others; $refused"
            fi
        fi
        [[ $path != / ]] || break
        path=$(dirname -- "$path") on_the_way=true
    done
}

require_trusted_node() {
    local path
    for path in "$prefix"/{bin,libexec/gpusolve,share/gpusolve} \
        "$prefix"/share/{bash-completion/completions,doc/gpusolve-mps,man/man1} \
        /etc/{gpusolve,tmpfiles.d,sysusers.d} "${!node_files[@]}"; do
        require_trusted "$destdir$path"
    done
}

check_node() {
    [[ $EUID == 0 || -n $destdir ]] ||
        die "the hooks are root's: run this as root, or set DESTDIR to stage them"
    require_trusted_node
}

# A build of its own, so that the solver's needs never come into it.
stage_hooks() {
    local hooks_build=$build/hooks options=(-DGPUSOLVE_HOOKS_ONLY=ON)
    [[ -f $hooks_build/CMakeCache.txt ]] || ! command -v ninja >/dev/null || options+=(-G Ninja)
    say "Building the hooks in $hooks_build"
    cmake -S "$source_dir" -B "$hooks_build" "${options[@]}" ||
        die "configuring failed; nothing was installed"
    build_targets "$hooks_build" gpusolve_mps
    DESTDIR=$scratch/node cmake --install "$hooks_build" --prefix /prefix --strip >/dev/null ||
        die "staging in $scratch/node failed; nothing was installed"
    [[ $verify == none ]] || "$scratch/node/prefix/bin/gpusolve-mps" --version ||
        die "the new gpusolve-mps does not run, so nothing was installed"
}

publish_hooks() {
    local manifest=$hooks_manifest failed="could not write the hooks, so they are as they were" file
    mkdir -p "$destdir$prefix"/{bin,libexec/gpusolve,share/gpusolve} "$destdir/etc/gpusolve" ||
        die "$failed"
    # During the build, someone else may have made one of them first.
    require_trusted_node
    queue_tree "$scratch/node/prefix" "$destdir$prefix" || die "$failed"
    for file in "${!node_files[@]}"; do
        if [[ ! -e $destdir$file ]]; then
            install -m 644 "$source_dir/packaging/${node_files[$file]}" "$scratch/template"
            queue_file "$scratch/template" "$destdir$file" || die "$failed"
        elif ! is_template "$file"; then
            say "Kept your $destdir$file"
        fi
    done
    publish_queued_files "$destdir$prefix"
    [[ -n $destdir ]] || node_setup prepare
    say "Installed the hooks of gpusolve $version in $destdir$prefix"
    node_setup advise "$prefix"
}

is_template() {
    [[ ! -L $destdir$1 && $(<"$destdir$1") == "$(<"$source_dir/packaging/${node_files[$1]}")" ]]
}

# Only folders with gpusolve in their path: an empty /usr/local/bin is not ours.
remove_empty_folders_above() {
    local folder=${1%/*}
    while [[ $folder == *gpusolve* ]] && rmdir -- "$destdir$folder" 2>/dev/null; do
        folder=${folder%/*}
    done
}

remove_hooks() {
    local list=$destdir$prefix/$hooks_manifest files file
    [[ -f $list ]] || die "install.sh put no hooks in $destdir$prefix; check --prefix"
    [[ -n $destdir ]] || node_setup release "$prefix" || exit 1
    files=$(<"$list")
    rm -f -- "$list"
    remove_unlisted_files "$destdir$prefix" <<<"$files"
    while IFS= read -r file; do remove_empty_folders_above "$prefix/$file"; done <<<"$files"
    for file in "${!node_files[@]}"; do
        [[ -e $destdir$file ]] || continue
        if is_template "$file"; then
            rm -f -- "$destdir$file"
            remove_empty_folders_above "$file"
        else
            say "Kept your $destdir$file"
        fi
    done
    say "Removed the hooks from $destdir$prefix"
}
