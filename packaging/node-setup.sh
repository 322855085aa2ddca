#!/bin/sh
# What install.sh and the packages do on a node besides placing files. It never edits slurm.conf.
set -eu
PATH=/usr/sbin:/usr/bin:/sbin:/bin

# Neither failure is fatal: gpusolve-mps has a fallback group, and makes missing folders itself.
prepare() {
    getent group gpusolve-mps >/dev/null || groupadd --system gpusolve-mps ||
        echo "The group gpusolve-mps could not be made, so the daemons will run in 65529." >&2
    if command -v systemd-tmpfiles >/dev/null; then
        systemd-tmpfiles --create gpusolve.conf || true
    fi
}

advise() {
    hooks=${1%/}/libexec/gpusolve
    case $hooks in
    *[[:space:]]*) quote='"' ;;
    *) quote='' ;;
    esac
    cat <<END
To give jobs MPS, add these lines to slurm.conf once every node has the hooks:

    Prolog=$quote$hooks/prolog.sh$quote
    Epilog=$quote$hooks/epilog.sh$quote
    PrologFlags=Alloc

and, if srun's tasks are to use it without gpusolve-mps exec:

    TaskProlog=$quote$hooks/task-prolog.sh$quote

If a Prolog or Epilog is already set, link both yours and these into folders, and name those with
a pattern such as Prolog=/etc/slurm/prolog.d/*. Add Alloc to any PrologFlags that you have.
Then run: scontrol reconfigure; $quote${1%/}/bin/gpusolve-mps$quote doctor
More is in ${1%/}/share/doc/gpusolve-mps/mps-install.md
END
}

# Without its epilog, a job's daemons would stay for ever.
release() {
    program=${1%/}/bin/gpusolve-mps
    jobs='{"jobs": []}'
    [ ! -x "$program" ] || jobs=$("$program" status --json 2>&1) || true
    # Any complaint comes first, and may mean that a job is missing from the list.
    case $jobs in
    *'"started_by": "hooks"'*)
        echo "Jobs on this node still need the epilog, so the hooks were not removed." >&2
        echo "'$program status' lists them. Let them end; for one that has, run: stop --job ID" >&2
        exit 1
        ;;
    '{"jobs": ['*']}') ;;
    *)
        printf '%s\n' "$jobs" | grep -v '^{"jobs"' >&2 || true
        echo "'$program status' cannot list this node's jobs, so the hooks were not removed." >&2
        echo "Mend what it names, and try again." >&2
        exit 1
        ;;
    esac
    rm -rf /run/gpusolve.last-run
    rmdir /run/gpusolve /var/log/gpusolve 2>/dev/null || true
    echo "Take gpusolve's hooks out of slurm.conf and its folders: a missing hook drains the node."
}

case $#:${1:-} in
1:prepare) prepare ;;
2:advise) advise "$2" ;;
2:release) release "$2" ;;
*)
    echo "Usage: node-setup.sh prepare | advise PREFIX | release PREFIX" >&2
    exit 2
    ;;
esac
