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
    echo AutoDetect=nvml >gres.conf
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

@test "a sound node has no problem, and doctor changes nothing" {
    run -0 gpusolve-mps doctor
    for topic in "control program" "server program" driver Prolog Epilog PrologFlags \
        "GPU numbering: index 1 is ${GPU[1]}" "path length" prelink leftovers; do
        assert_line --regexp "^ok +$topic"
    done
    assert [ ! -e run ]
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

@test "so it is where a site's script calls the hook" {
    printf '%s\n' '#!/bin/sh' "\"$HOOKS/prolog.sh\" || exit" >site
    chmod 755 site
    sed -i "s|^Prolog=.*|Prolog=$NODE/site|; s|^Epilog=.*|Epilog=$KIT/libexec/gpusolve/epilog.sh|" \
        slurm.conf
    gpusolve-mps doctor
    chown "$JOB_UID" "$HOOKS/prolog.sh"
    assert_finding problem "site runs: .*prolog.sh" root
    chown 0 "$HOOKS/prolog.sh"
    chown "$JOB_UID" bin/gpusolve-mps
    assert_finding problem bin/gpusolve-mps root
}

@test "the prolog is set as the epilog, though an edited one is fine" {
    sed -i 's/" stop/" --config site.conf stop/' "$HOOKS/epilog.sh"
    gpusolve-mps doctor
    sed -i 's/epilog.sh/prolog.sh/' slurm.conf
    assert_finding problem "Epilog.*another of the hooks" epilog.sh
    sed -i 's/" start/" --config site.conf start;/' "$HOOKS/prolog.sh"
    sed -i '1a # Runs /../../bin/gpusolve-mps' "$HOOKS/prolog.sh"
    assert_finding problem "Epilog.*another of the hooks" epilog.sh

    # One script may serve both.
    grep ' stop$' "$HOOKS/epilog.sh" >>"$HOOKS/prolog.sh"
    gpusolve-mps doctor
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
