#!/usr/bin/env bats
# exec inside a user namespace, and around Apptainer.
# shellcheck disable=SC2016 # the tasks' shells expand the variables

load ../support/common
load ../support/mps
load ../support/mps-jobs

setup() {
    new_node 2
}

require_user_namespaces() {
    task unshare --user --map-root-user true || skip "users cannot make namespaces here"
}

# An image that has only what a stand-in client needs. `container` runs a command in it.
make_image() {
    local library device
    command -v apptainer >/dev/null || skip "needs Apptainer"
    # Apptainer wants an account.
    JOB_UID=$(id -u daemon)
    require_user_namespaces
    mkdir -p image/{dev,etc,proc,sys,tmp,var/tmp}
    install -D -t image/bin /bin/sh /usr/bin/printenv
    for library in $(ldd /bin/sh bin/mps-client | grep -o '/[^ :]*\.so[^ :]*' | sort -u); do
        install -D "$library" "image$library"
    done
    # A container's bind mounts allow no devices.
    for device in root/dev/*; do
        install -m 666 /dev/null "$device"
    done
    # The stand-ins' files take the place of the driver. The site's runtime_dir is not among them.
    container=(apptainer --silent exec --no-mount "tmp,cwd,home" --bind
        "$NODE/bin,$NODE/root,$NODE/uuids,$NODE/mps.conf,$KIT/bin")
}

@test "exec and status work inside a user namespace" {
    require_user_namespaces
    prolog 1
    for mapping in --map-current-user --map-root-user; do
        inside=(task unshare --user "$mapping")
        run -0 "${inside[@]}" gpusolve-mps exec -- mps-client
        assert_output "mps=1 gpu=${GPU[1]}"
        run -0 "${inside[@]}" gpusolve-mps status
        assert_line --regexp "${GPU[1]}: daemon [0-9]+ answers"
        JOB_UID=$OTHER_UID run -1 "${inside[@]}" gpusolve-mps exec -- mps-client
        assert_output --partial "another user"
    done
}

@test "so does --start, in the user's own folder" {
    require_user_namespaces
    run -0 task CUDA_VISIBLE_DEVICES=1 unshare --user --map-root-user \
        gpusolve-mps exec --start -- mps-client
    assert_output "mps=1 gpu=${GPU[1]}"
    wait_until user_has_no_process
    assert_equal "$(find tmp -mindepth 1)" "tmp/gpusolve-mps-$JOB_UID"
}

@test "a container with neither the control program nor the node's processes tells a dead daemon" {
    require_user_namespaces
    prolog 1
    chmod 700 bin/nvidia-cuda-mps-control
    inside=(task unshare --user --map-current-user --pid --fork --mount-proc)
    "${inside[@]}" gpusolve-mps exec -- true
    "${inside[@]}" gpusolve-mps status --check
    chmod 755 bin/nvidia-cuda-mps-control
    kill -KILL "$(daemon_pid 0)"
    wait_until has_ended "$(daemon_pid 0)"
    chmod 700 bin/nvidia-cuda-mps-control
    run -1 "${inside[@]}" gpusolve-mps exec -- true
    assert_output --partial "does not answer"
    chmod 755 bin/nvidia-cuda-mps-control
}

@test "Apptainer's variables are added to the user's, and another job's are taken away" {
    prolog 0
    show=(-- sh -c 'echo "$APPTAINER_BIND|$SINGULARITY_BIND|$APPTAINERENV_CUDA_MPS_PIPE_DIRECTORY"')
    run -0 task SINGULARITY_BIND=/data:/d gpusolve-mps exec -- gpusolve-mps exec "${show[@]}"
    assert_output "/data:/d,$NODE/run|/data:/d,$NODE/run|$(pipe_directory 0)"
    run -0 --separate-stderr task APPTAINER_BIND=/data gpusolve-mps exec -- \
        env "SLURM_JOB_ID=$OTHER_JOB" gpusolve-mps exec --optional "${show[@]}"
    assert_output "/data|/data|/proc/gpusolve-no-mps"
}

@test "a program in Apptainer is under MPS, also with a clean environment" {
    make_image
    prolog 0,1
    for option in --userns --cleanenv --containall; do
        run -0 task HOME=/ gpusolve-mps exec --gpu 1 --threads 30 -- "${container[@]}" $option \
            image /bin/sh -c "$NODE/bin/mps-client && printenv CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"
        assert_output "mps=1 gpu=${GPU[1]}"$'\n'30
    done
}

@test "Apptainer is told the chosen GPU in place of the user's number, and not another job's" {
    prolog 0,1
    show=(sh -c 'echo "$APPTAINERENV_CUDA_VISIBLE_DEVICES|$SINGULARITYENV_CUDA_VISIBLE_DEVICES"')
    run -0 task APPTAINERENV_CUDA_VISIBLE_DEVICES=0,1 gpusolve-mps exec --gpu 1 -- "${show[@]}"
    assert_output "${GPU[1]}|${GPU[1]}"
    run -0 task gpusolve-mps exec -- \
        env "SLURM_JOB_ID=$OTHER_JOB" "$KIT/libexec/gpusolve/task-prolog.sh"
    assert_line "unset APPTAINERENV_CUDA_VISIBLE_DEVICES"
}

@test "without MPS, a program in Apptainer with a clean environment is still on its GPU" {
    make_image
    run -0 --separate-stderr task HOME=/ CUDA_VISIBLE_DEVICES=1 gpusolve-mps exec --optional -- \
        "${container[@]}" --cleanenv image "$NODE/bin/mps-client"
    assert_output "mps=0 gpu=${GPU[1]}"
}

@test "a program in Apptainer is under MPS with --start too, and it counts as load" {
    make_image
    for index in 0 1; do
        spawn HOME=/ gpusolve-mps exec --start -- "${container[@]}" image "$NODE/bin/mps-client" 120
        assert_prints "$TASK" "mps=1 gpu=${GPU[index]}"
    done
}

@test "exec works inside Apptainer, given the runtime directory" {
    make_image
    prolog 1
    inside=(image "$KIT/bin/gpusolve-mps" exec -- "$NODE/bin/mps-client")
    run -1 task HOME=/ "${container[@]}" "${inside[@]}"
    assert_output --partial "a container hides"
    run -0 task HOME=/ "${container[@]}" --bind "$NODE/run" "${inside[@]}"
    assert_output "mps=1 gpu=${GPU[1]}"
}
