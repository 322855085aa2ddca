#!/usr/bin/env bats
# Each test spoils one thing on a node that doctor finds no problem with.

load ../support/common
load ../support/mps
load ../support/mps-jobs

setup() {
    new_node 2 1 0
    cp -r "$KIT"/{bin,libexec} .
    HOOKS=$NODE/libexec/gpusolve
    printf '%s\n' "Prolog=$HOOKS/prolog.sh" "Epilog=$HOOKS/epilog.sh" PrologFlags=Alloc >>slurm.conf
    configure_slurm gpu:2 "Name=gpu File=$NODE/root/dev/nvidia[0-1]"
    export SLURM_CONF=$NODE/slurm.conf
}

# assert_finding LEVEL PATTERN FIX_PATTERN. Only a problem gives status 1.
assert_finding() {
    run gpusolve-mps doctor
    assert_output --regexp "(^|"$'\n'")$1 [[:print:]]*$2[[:print:]]*"$'\n'" +fix: [[:print:]]*$3"
    if [[ $1 == problem ]]; then
        assert_failure 1
    else
        assert_success
    fi
}

# site_script KEY LINE...: sets the key to a script of these lines.
site_script() {
    printf '%s\n' '#!/bin/sh' "${@:2}" >"site-$1"
    chmod 755 "site-$1"
    sed -i "/^$1=/d" slurm.conf
    echo "$1=$NODE/site-$1" >>slurm.conf
}

# assert_hook_is_fine KEY: and nothing else is said of it.
assert_hook_is_fine() {
    run -0 gpusolve-mps doctor
    assert_line --regexp "^ok +$1: "
    refute_line --regexp "^warning +$1: "
}

@test "a sound node has no problem, and doctor changes nothing" {
    run -0 gpusolve-mps doctor
    for topic in "control program" "server program" driver Prolog Epilog PrologFlags \
        "GPU numbering: index 1 is ${GPU[0]}" "path length" prelink leftovers; do
        assert_line --regexp "^ok +$topic"
    done
    assert_equal "$(find . -name 'run*')" ""
    run -1 grep ^control calls
}

@test "either MPS program is missing" {
    rm bin/nvidia-cuda-mps-control
    assert_finding problem nvidia-cuda-mps-control install
    ln bin/mps-client bin/nvidia-cuda-mps-control
    rm bin/nvidia-cuda-mps-server
    ! mps_real_control_program >/dev/null || skip "this machine's own server would be found"
    assert_finding problem nvidia-cuda-mps-server install
}

@test "the driver is not loaded, or unhealthy" {
    mps_fault "$NODE" health-fail
    assert_finding problem health drains
    rm -r root/proc/driver
    assert_finding problem driver load
}

@test "a hook is not set, or not executable" {
    sed -i '/^Epilog=/s/^/#/' slurm.conf
    assert_finding problem Epilog "Epilog=.*epilog.sh"
    chmod 644 "$HOOKS/prolog.sh"
    assert_finding problem prolog.sh chmod
}

@test "a hook, or the program that it runs, is not root's" {
    chown "$JOB_UID" "$HOOKS/epilog.sh"
    assert_finding problem epilog.sh root
    chown 0 "$HOOKS/epilog.sh"
    chmod 777 bin/gpusolve-mps
    assert_finding problem bin/gpusolve-mps root
}

@test "so it is where a site's script has called the hook" {
    site_script Prolog "D=$HOOKS; \"\$D/prolog.sh\""
    sed -i "s|^Epilog=.*|Epilog=$KIT/libexec/gpusolve/epilog.sh|" slurm.conf
    in_hook "$NODE/site-Prolog"
    assert_hook_is_fine Prolog
    chown "$JOB_UID" "$HOOKS/prolog.sh"
    assert_finding problem "installed hooks: .*prolog.sh" root
    chown 0 "$HOOKS/prolog.sh"
    chown "$JOB_UID" site-Prolog
    assert_finding problem site-Prolog root
}

@test "the hooks beside doctor itself are checked, though nothing names them" {
    site_script Prolog :
    site_script Epilog :
    chmod 666 "$HOOKS/epilog.sh"
    PATH=$NODE/bin:$PATH assert_finding problem "installed hooks: .*epilog.sh" chmod
}

@test "doctor tells when each hook last ran, and warns of a site's script that has run none" {
    site_script Epilog "# $HOOKS/epilog.sh"
    echo "TaskProlog=$HOOKS/task-prolog.sh" >>slurm.conf
    in_hook "$NODE/site-Epilog"
    gpusolve-mps stop --job "$JOB"
    prolog ""
    assert_finding warning "Epilog: .*has not run" epilog.sh
    assert_line --regexp "^ok +TaskProlog: .*has not run"

    touch --no-dereference --date "2001-02-03 04:05:06" run.last-run/prolog
    task "$HOOKS/task-prolog.sh"
    epilog
    assert_hook_is_fine Epilog
    assert_line --regexp "^ok +Prolog: .*last ran at 2001-02-03 04:05:06"
    assert_line --regexp "^ok +Epilog: .*last ran at $(date +%F)"
    assert_line --regexp "^ok +TaskProlog: .*last ran at $(date +%F)"
    run ! task sh -c "echo stored >$NODE/run.last-run/task-prolog"
}

@test "a relative path is beside slurm.conf" {
    sed -i "s|=$HOOKS|=libexec/gpusolve|" slurm.conf
    cd /
    assert_hook_is_fine Prolog
    assert_line --regexp "^ok +Epilog: $HOOKS/epilog.sh"
}

@test "a configless node's hooks are slurmd's copies" {
    require_mount_namespace
    mkdir conf-cache
    site_script Prolog "exec $HOOKS/prolog.sh"
    sed -i 's/^Prolog=.*/Prolog=site-Prolog/' slurm.conf
    mv {slurm,gres,cgroup}.conf site-Prolog conf-cache
    # shellcheck disable=SC2016 # for the inner shell
    run -0 env -u SLURM_CONF unshare --mount sh -ec 'mount -t tmpfs -o mode=755 none /run
        [ ! -d /etc/slurm ] || mount -t tmpfs none /etc/slurm
        mkdir /run/slurm; ln -s "$PWD/conf-cache" /run/slurm/conf; gpusolve-mps doctor'
    assert_line --regexp "^ok +Prolog: /run/slurm/conf/site-Prolog"
}

@test "a node without GPUs needs neither a driver nor MPS" {
    rm -r root/* bin/nvidia-* gres.conf
    run -0 gpusolve-mps doctor
    assert_line "0 problems, 0 warnings"
    card=root/sys/bus/pci/devices/0000:3b:00.0
    mkdir -p $card
    echo 0x10de >$card/vendor
    echo 0x030200 >$card/class
    ! has_gpu || skip "this machine's own nvidia-smi would be found"
    assert_finding problem driver load
}

@test "the program is not executable" {
    chmod 644 bin/gpusolve-mps
    assert_finding problem "gpusolve-mps is missing or not executable" chmod
}

@test "users cannot run the TaskProlog, or the program" {
    echo "TaskProlog=$HOOKS/task-prolog.sh" >>slurm.conf
    assert_hook_is_fine TaskProlog
    chmod 711 "$HOOKS/task-prolog.sh"
    assert_finding warning "task-prolog.sh is closed" chmod
    chmod 700 bin/gpusolve-mps
    assert_finding warning "gpusolve-mps is closed" chmod
}

@test "a later line may take the hook's place" {
    sed -i '1i Prolog=/bin/true' slurm.conf
    assert_hook_is_fine Prolog
    echo Prolog=/bin/true >>slurm.conf
    assert_finding warning "Prolog.*a later line" "one line"
}

@test "the prolog is set as the epilog" {
    sed -i 's/epilog.sh/prolog.sh/' slurm.conf
    assert_finding problem "Epilog.*another of the hooks" epilog.sh
}

@test "a program is on the admin's PATH alone, which the hooks lack" {
    install -D /bin/true private/site-health
    mps_set "$NODE" health_command site-health
    PATH=$NODE/private:$PATH assert_finding problem "site-health is missing" health_command
}

@test "users cannot read the config, or enter runtime_dir" {
    chmod 600 mps.conf
    assert_finding warning "mps.conf is closed" chmod
    chmod 644 mps.conf
    mkdir -m 700 run
    assert_finding warning "run is closed" chmod
}

@test "hooks are found beside a site's own, through a pattern in an included file" {
    mkdir prolog.d
    install /bin/true prolog.d/10-site
    sed -i "s|^Prolog=.*|include $NODE/hooks.conf|" slurm.conf
    echo "prolog=$NODE/prolog.d/*" >hooks.conf
    assert_finding warning Prolog prolog.sh
    ln -s "$HOOKS/prolog.sh" prolog.d/50-mps
    run -0 gpusolve-mps doctor
    assert_line --regexp "^ok +Prolog: .*50-mps"
}

@test "PrologFlags lacks Alloc, or has RunInJob" {
    # An older slurmd would refuse the flag.
    mps_set "$NODE" gpu_numbering pci
    sed -i '/^PrologFlags/d' slurm.conf
    assert_finding problem PrologFlags Alloc
    echo PrologFlags=Alloc,RunInJob >>slurm.conf
    assert_finding warning RunInJob RunInJob
}

@test "slurm.conf cannot be read" {
    rm slurm.conf
    assert_finding problem slurm.conf SLURM_CONF
}

@test "the GPU numbering cannot be told" {
    rm gres.conf
    assert_finding problem numbering gpu_numbering
}

@test "runtime_dir is too long, or not root's" {
    install -d -o "$JOB_UID" run
    assert_finding problem runtime_dir root
    mps_set "$NODE" runtime_dir "$NODE/$(printf '%0*d' $((66 - ${#NODE} - 1)) 0)"
    assert_finding problem runtime_dir "(shorter|correct)"
}

@test "the file limit is low" {
    ! pgrep -x slurmd >/dev/null || skip "doctor would read the running slurmd's limit"
    ulimit -n 1024
    assert_finding warning "file limit.*1024" LimitNOFILE
}

@test "prelink is on" {
    mkdir -p root/etc/sysconfig
    echo PRELINKING=yes >root/etc/sysconfig/prelink
    assert_finding warning prelink "prelink -ua"
}

@test "a lost epilog has left a job behind" {
    prolog 0
    assert_finding warning "leftovers.*$JOB" "gpusolve-mps stop --job $JOB"
}

@test "the config has a bad line, or is not root's" {
    chmod 666 mps.conf
    assert_finding problem mps.conf root
    chmod 644 mps.conf
    echo "mode = sometimes" >>mps.conf
    assert_finding problem sometimes line
}
