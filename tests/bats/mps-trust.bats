#!/usr/bin/env bats
# What root refuses to rely on, and the config reader.

load ../support/common
load ../support/mps
load ../support/mps-jobs

setup() {
    new_node 2
}

start() {
    gpusolve-mps start --job "$JOB" --uid "$JOB_UID" --gpus 0
}

# assert_refused TEXT: status 2 and the cause, nothing started, and no drain.
assert_refused() {
    run -2 start
    assert_output --partial -- "$1"
    run -0 prolog 0
    assert_no_process
}

# Runs a script whose mounts are its own.
in_namespace() {
    export -f prolog epilog in_hook task set_hook_environment set_task_environment
    export NODE JOB JOB_UID OTHER_UID
    unshare --mount bash -ec "$1"
}

@test "a config that someone else can rewrite is refused" {
    for mode in 664 646; do
        chmod "$mode" mps.conf
        assert_refused mps.conf
    done
    chmod 644 mps.conf
    chown "$JOB_UID" mps.conf
    assert_refused mps.conf
    run -2 gpusolve-mps stop --job "$JOB"
    epilog
}

@test "so is one that lies, or is linked, below a directory that someone else can rewrite" {
    mkdir -p open/inner
    cp mps.conf open/inner
    ln -s open/inner/mps.conf link.conf
    chmod 777 open
    GPUSOLVE_MPS_CONFIG=$NODE/open/inner/mps.conf assert_refused "$NODE/open"
    GPUSOLVE_MPS_CONFIG=$NODE/link.conf assert_refused "$NODE/open"
}

@test "a user's link in a sticky directory is refused, though it leads to root's file" {
    task ln -s "$NODE/mps.conf" tmp/mps.conf
    GPUSOLVE_MPS_CONFIG=$NODE/tmp/mps.conf assert_refused mps.conf
}

@test "a runtime directory of someone else's is refused" {
    install -d -o "$JOB_UID" run
    assert_refused "$NODE/run"
    chown 0 run
    chmod 1777 run
    assert_refused "$NODE/run"
}

@test "no log is written to a directory of someone else's" {
    prolog 0
    kill -KILL "$(daemon_pid 0)"
    install -d -o "$JOB_UID" log
    run -0 epilog
    assert_output --partial "$NODE/log"
    assert_equal "$(ls -A log)" ""
    assert_no_process
}

@test "a control program that someone else can rewrite is not run" {
    install -D -o "$JOB_UID" bin/mps-client own/nvidia-cuda-mps-control
    mps_set "$NODE" control_program "$NODE/own/nvidia-cuda-mps-control"
    assert_refused own/nvidia-cuda-mps-control
}

@test "a health command that someone else can rewrite is not run, and the job is still stopped" {
    prolog 0
    install -o "$JOB_UID" /usr/bin/touch check
    mps_set "$NODE" health_command "$NODE/check $NODE/marker"
    run -0 epilog
    assert_output --partial "$NODE/check"
    assert [ ! -e marker ]
    assert_nothing_left
}

@test "a user can neither start for another nor stop what root started" {
    run -2 task gpusolve-mps start --job "$JOB" --uid "$OTHER_UID" --gpus 0
    assert_output --partial root
    prolog 0
    run -2 task gpusolve-mps stop --job "$JOB"
    assert_output --partial root
    assert_serves 0
}

@test "a job id or uid that is not a number is bad usage" {
    mkdir -p run bystander
    for job in ../bystander . "" "1 2" -1; do
        run -2 gpusolve-mps start --job "$job" --uid "$JOB_UID" --gpus 0
        run -2 gpusolve-mps stop --job "$job"
    done
    for uid in -1 4294967295 4294967296 12x ""; do
        run -2 gpusolve-mps start --job "$JOB" --uid "$uid" --gpus 0
    done
    assert [ -d bystander ]
    assert_nothing_left
}

@test "neither a forged pid file nor a name gets a process signalled" {
    be_impatient
    prolog 0
    install /bin/sleep nvidia-cuda-mps-control
    spawn ./nvidia-cuda-mps-control 120
    namesake=$TASK
    TASK_GID=$DAEMON_GID spawn sleep 120
    untagged=$TASK
    JOB_UID=$OTHER_UID spawn "CUDA_MPS_PIPE_DIRECTORY=$(pipe_directory 0)" sleep 120
    daemon=$(daemon_pid 0)
    echo "$namesake" >"$(pipe_directory 0)/nvidia-cuda-mps-control.pid"
    mps_fault "$NODE" ignore-quit
    epilog
    has_ended "$daemon"
    for pid in "$namesake" "$untagged" "$TASK"; do
        is_alive "$pid"
    done
}

@test "links in the job's directories are neither followed nor copied into the kept log" {
    mkdir precious
    echo secret >precious/file
    prolog 0
    logs=run/$JOB/mps/log0
    kill -KILL "$(daemon_pid 0)"
    as_daemon ln -s "$NODE/precious" "$(pipe_directory 0)/link"
    as_daemon ln -sf "$NODE/precious/file" "$logs/server.log"
    as_daemon sh -c "rm $logs/control.log && mkfifo $logs/control.log"
    as_daemon mkdir -p "$logs/$(printf 'deep/%.0s' {1..20})"
    epilog
    assert_equal "$(<precious/file)" secret
    run -1 grep secret "$(kept_logs)"
    assert_nothing_left
}

@test "removal enters no mount" {
    require_mount_namespace
    mkdir precious
    touch precious/file
    prolog 0
    mkdir "$(pipe_directory 0)/mount"
    # shellcheck disable=SC2016 # the inner shell expands them
    in_hook PATH=/usr/bin:/bin unshare --mount sh -c 'mount --bind precious "$0" && "$1"' \
        "$(pipe_directory 0)/mount" "$KIT/libexec/gpusolve/epilog.sh"
    assert [ -e precious/file ]
    assert_no_process
}

@test "without ACLs the job is still served and private, and doctor warns" {
    require_mount_namespace
    mkdir run
    # shellcheck disable=SC2016 # the inner shell expands them
    run -0 in_namespace 'mount -t ramfs -o mode=755 none run
        prolog 0
        task gpusolve-mps exec -- mps-client
        JOB_UID=$OTHER_UID task test -x "run/$JOB/mps/pipe0" || echo private
        gpusolve-mps doctor || true
        epilog'
    assert_line "mps=1 gpu=${GPU[0]}"
    assert_line private
    assert_line --regexp '^warning.*ACL'
    assert_no_process
}

@test "by default nothing of a job lies in /tmp, which job_container/tmpfs hides from it" {
    require_mount_namespace
    mps_set "$NODE" runtime_dir
    run -0 in_namespace 'mount -t tmpfs -o mode=755 none /run
        prolog 0
        task gpusolve-mps exec -- printenv CUDA_MPS_PIPE_DIRECTORY
        epilog'
    assert_line "/run/gpusolve/$JOB/mps/pipe0"
}

@test "daemon_group sets the daemons' group, which is neither root's nor the user's" {
    for group in 0 "$JOB_UID" no-such-group; do
        mps_set "$NODE" daemon_group "$group"
        run -0 prolog 0
        assert_no_process
        epilog
    done
    mps_set "$NODE" daemon_group 2999999
    prolog 0
    assert_equal "$(process_field "$(daemon_pid 0)" Gid)" "2999999 2999999 2999999 2999999"
    mps_set "$NODE" daemon_group
    epilog
    assert_nothing_left
}

@test "a bad line is refused with its number and cause" {
    cp mps.conf good.conf
    number=$(($(wc -l <mps.conf) + 1))
    for line in "mode = sometimes" "modus = always" "max_clients = 0" "max_clients = 4 8" \
        "cgroup = perhaps" "gpu_numbering" "log_dir = relative" "health_command = 'unclosed"; do
        { cat good.conf && echo "$line"; } >mps.conf
        assert_refused "${line%% *}"
        assert_output --regexp "(:|line )$number\b"
    done
}

@test "a config with a bad line is still used to stop" {
    prolog 0
    sed -i '1i modus = always' mps.conf
    run -2 gpusolve-mps stop --job "$JOB"
    assert_output --partial modus
    assert_nothing_left
}

@test "a config that is named and missing is an error" {
    GPUSOLVE_MPS_CONFIG=$NODE/missing.conf assert_refused missing.conf
}

@test "comments, blank lines, tabs, CRLF, a byte-order mark and no last newline are read" {
    sed -i 's/ = /\t=  /; s/$/ \r/; 1s/^/\xef\xbb\xbf/' mps.conf
    printf '\r\n  # mode = always\r\nmode=never' >>mps.conf
    prolog 0
    assert_state skipped never
}
