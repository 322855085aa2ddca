# shellcheck shell=bash
# Moves a verified tree into its prefix. Every file is first copied beside its destination, so a
# full disk harms nothing, and then renamed, so a running job keeps the file that it has open.

# The files that an install put in its prefix, one a line. Nothing else there is ever removed.
# The solver and the hooks each have a list, and a file stays while either names it.
solver_manifest=share/gpusolve/manifest
hooks_manifest=share/gpusolve/hooks-manifest
manifest=$solver_manifest
pending_copies=()
pending_destinations=()

# queue_file SOURCE DESTINATION
queue_file() {
    local folder=${2%/*} copy
    if [[ -d $2 && ! -L $2 ]]; then
        echo "$2 is a folder, and a file must go there" >&2
        return 1
    fi
    copy=$folder/.${2##*/}.new$$
    pending_copies+=("$copy")
    pending_destinations+=("$2")
    mkdir -p "$folder" && cp -P --remove-destination "$1" "$copy"
}

discard_queued_files() {
    ((${#pending_copies[@]} == 0)) || rm -f -- "${pending_copies[@]}"
}

# queue_tree STAGE PREFIX. The modulefile comes last, so it never announces what is not yet there.
queue_tree() {
    local file
    : >"$1/$manifest"
    (cd "$1" && find . ! -type d -printf '%P\n') | LC_ALL=C sort -o "$1/$manifest"
    while IFS= read -r file; do
        queue_file "$1/$file" "$2/$file" || return
    done < <(grep -v ^modulefiles/ "$1/$manifest"; grep ^modulefiles/ "$1/$manifest")
}

# remove_unlisted_files PREFIX: of the files named on standard input, those that no manifest has.
remove_unlisted_files() {
    local file
    while IFS= read -r file; do
        [[ -n $file && /$file/ != */../* && (! -d $1/$file || -L $1/$file) ]] || continue
        grep -qsxF -e "$file" "$1/$solver_manifest" "$1/$hooks_manifest" || rm -f -- "$1/$file"
    done
}

# keep_replaced_programs PREFIX. An NFS server frees a file that has lost its last name even while
# another node runs it, so there the programs about to be replaced get a second name for a time.
keep_replaced_programs() {
    local days=0 kept=$1/share/gpusolve/replaced folder file
    [[ $(stat -f -c %T "$1") != nfs* ]] || days=30
    days=$((10#${GPUSOLVE_KEEP_REPLACED_DAYS:-$days}))
    for folder in "$kept"/until-*; do
        [[ $folder =~ /until-([0-9]+)\.[^/]*$ ]] || continue
        ((10#${BASH_REMATCH[1]} > $(date +%s))) || rm -rf -- "$folder" || true
    done
    folder=$kept/until-$(($(date +%s) + days * 86400)).$$
    for file in "$1"/bin/gpusolve{,-mps} "$1"/lib/libgpusolve{,_mpi,_lapack}.so.* \
        "$1/libexec/gpusolve/gpusolve-bench" "$1/lib/python/gpusolve/_core.abi3.so"; do
        [[ $days != 0 && -f $file && ! -L $file ]] || continue
        { mkdir -p "$folder" && ln -- "$file" "$folder"; } ||
            echo "$file could not be kept for the jobs that run it on other nodes" >&2
    done
}

# publish_queued_files PREFIX: also removes what only the earlier install had.
publish_queued_files() {
    local earlier='' i
    [[ ! -f $1/$manifest ]] || earlier=$(<"$1/$manifest")
    # Halfway, the prefix holds files of two builds.
    trap '' HUP INT TERM
    for i in "${!pending_copies[@]}"; do
        mv -fT -- "${pending_copies[i]}" "${pending_destinations[i]}" && continue
        echo "$1 is partly replaced; mend the cause above, and run install.sh again" >&2
        exit 1
    done
    trap - HUP INT TERM
    pending_copies=() pending_destinations=()
    remove_unlisted_files "$1" <<<"$earlier"
}
