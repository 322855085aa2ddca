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
    local call hook=$HOOKS/prolog.sh
    sed -i "s|^Epilog=.*|Epilog=$KIT/libexec/gpusolve/epilog.sh|" slurm.conf
    for call in "\"$hook\" || exit" "out=\`$hook\`" "echo \"\$($hook)\"" "\"\${HOOK:-$hook}\"" \
        "HOOK=$hook; \$HOOK" "$hook>/dev/null" "sh -c 'cd /; $hook'" "[ -x $hook ] && $hook" \
        "date >&2; $hook" "logger \$($hook)" "TMPDIR=/scratch/test $hook"; do
        site_script Prolog "$call"
        chown 0 "$hook"
        assert_hook_is_fine Prolog
        chown "$JOB_UID" "$hook"
        assert_finding problem "site-Prolog runs: .*prolog.sh" root
        assert_equal "$(grep -c "site-Prolog runs" <<<"$output")" 1
    done
    chown 0 "$hook"
    chown "$JOB_UID" bin/gpusolve-mps
    assert_finding problem bin/gpusolve-mps root
}

@test "so it is where the script is not read as a shell would" {
    local call hook=$HOOKS/epilog.sh
    chown "$JOB_UID" "$hook"
    for call in "run([f'$hook'])" "\${GPUS:+\"$hook\"}" "x=\${y%% #*}; $hook" \
        "echo $hook | at now" "%run = (last => '$hook');" \
        $'cat <<END\nDon\'t\nEND\n'"logger 'job # 1'; $hook"; do
        site_script Epilog "$call"
        assert_finding problem "site-Epilog runs: .*epilog.sh" root
    done
}

@test "a site's logs, optional files and other scripts are no problem" {
    local line log=$NODE/gpusolve-mps
    install -m 666 /dev/null "$log"
    for line in "sh -c 'date >> $log 2>&1'" "du -s . $log" "echo date | sh >>$log" \
        "[ -r $NODE/gpusolve/epilog.sh ] && . $NODE/gpusolve/epilog.sh"; do
        site_script Epilog "$line" "$HOOKS/epilog.sh"
        assert_hook_is_fine Epilog
    done
    chmod 777 "$log"
    for line in "date >>$log" "date >> \"$log\" 2>&1" "  # was $log, until May"; do
        site_script Epilog "$line" "$HOOKS/epilog.sh"
        assert_hook_is_fine Epilog
    done
    printf '#!/usr/bin/perl -w\r\nexec "%s";\r\n' "$HOOKS/epilog.sh" >site-Epilog
    assert_hook_is_fine Epilog
}

@test "a file that a shell reads must be root's too, unlike a log" {
    install -m 666 /dev/null gpusolve.log
    install -m 644 /dev/null gpusolve.env
    chmod 644 "$HOOKS/epilog.sh"
    site_script Epilog ". $NODE/gpusolve.env" "/bin/sh -e $HOOKS/epilog.sh >>$NODE/gpusolve.log"
    assert_hook_is_fine Epilog
    chmod 666 gpusolve.env "$HOOKS/epilog.sh"
    assert_finding problem gpusolve.env root
    assert_finding problem epilog.sh root
}

@test "a site's script calls a hook that is gone, or cannot be run" {
    local old=$NODE/old/libexec/gpusolve/epilog.sh
    site_script Epilog "$old || exit"
    assert_finding warning "old/.*missing or not executable" "correct the path"
    refute_line --regexp "^ok +Epilog"
    site_script Epilog "# was $old" "$HOOKS/epilog.sh"
    assert_hook_is_fine Epilog
    chmod 644 "$HOOKS/epilog.sh"
    assert_finding warning "epilog.sh, which is missing or not executable" chmod
}

@test "the program is not executable, or a hook has Windows line ends" {
    sed -i 's/$/\r/' "$HOOKS/prolog.sh"
    assert_finding problem "prolog.sh has Windows" dos2unix
    chmod 644 bin/gpusolve-mps
    PATH=$KIT/bin:$PATH assert_finding problem "Epilog.*gpusolve-mps is not executable" chmod
}

@test "a call that cannot be seen is not called fine" {
    local call
    for call in "# $HOOKS/epilog.sh" "$HOOKS/prolog.sh" "D=$HOOKS; \"\$D/epilog.sh\"" \
        "\"\${PREFIX:-/opt/gpusolve}/libexec/gpusolve/epilog.sh\"" \
        "\"\$(dirname \"\$0\")/libexec/gpusolve/epilog.sh\"" \
        "mps=$NODE/bin/gpusolve-mps; \$mps stop" "gpusolve-mps stop" \
        "$NODE/gone/gpusolve-mps stop" "logger -t gpusolve-mps epilog stop" \
        "[ -x $HOOKS/epilog.sh ] && $HOOKS/prolog.sh" "/bin/echo $NODE/bin/gpusolve-mps stop" \
        "if [[ -n \$GPUS && -x $HOOKS/epilog.sh ]]; then :; fi" \
        "logger \"skipping $HOOKS/epilog.sh\"" "LC_ALL=C echo $HOOKS/epilog.sh"; do
        site_script Epilog "$call"
        assert_finding warning "Epilog.*seen to run gpusolve-mps stop" epilog.sh
        refute_line --regexp "^ok +Epilog"
    done
    site_script Epilog "$NODE/bin/gpusolve-mps stop"
    assert_hook_is_fine Epilog
    sed -i 's/^"/#"/' "$HOOKS/prolog.sh"
    assert_finding warning "Prolog.*seen to run gpusolve-mps start" prolog.sh
}

@test "a sourced hook does nothing, and doctor says so" {
    local call hook=$HOOKS/epilog.sh
    for call in ". $hook" "LC_ALL=C . $hook" "out=\$(. $hook)" "echo \"\$(. $hook)\""; do
        site_script Epilog "$call"
        run -0 "$NODE/site-Epilog"
        assert_output --partial "not found"
        assert_finding warning "site-Epilog sources .*epilog.sh" "run it"
        refute_line --regexp "^ok +Epilog"
    done
}

@test "a verb in a comment or a message is no call, and one on a continued line is" {
    sed -i 's/epilog.sh/prolog.sh/' slurm.conf
    sed -i 's/" start$/" start || logger "cannot start or stop" # the epilog will stop it/' \
        "$HOOKS/prolog.sh"
    sed -n '/" stop$/s/^/# /p' "$HOOKS/epilog.sh" >>"$HOOKS/prolog.sh"
    assert_finding problem "Epilog.*another of the hooks" epilog.sh
    # shellcheck disable=SC2016
    sed -n 's/" stop$/" --config "$(hostname).conf" 2>\&1 \\\n    stop/p' "$HOOKS/epilog.sh" \
        >>"$HOOKS/prolog.sh"
    assert_hook_is_fine Epilog
}

@test "users cannot run the TaskProlog, or what it calls" {
    echo "TaskProlog=$HOOKS/task-prolog.sh" >>slurm.conf
    assert_hook_is_fine TaskProlog
    chmod 711 "$HOOKS/task-prolog.sh"
    assert_finding warning "task-prolog.sh is closed" chmod
    site_script TaskProlog "$HOOKS/task-prolog.sh"
    assert_finding warning "task-prolog.sh is closed" chmod
    chmod 755 "$HOOKS/task-prolog.sh"
    chmod 700 bin/gpusolve-mps
    assert_finding warning "gpusolve-mps is closed" chmod
}

@test "a later line may take the hook's place" {
    sed -i '1i Prolog=/bin/true' slurm.conf
    assert_hook_is_fine Prolog
    echo Prolog=/bin/true >>slurm.conf
    assert_finding warning "Prolog.*a later line" "one line"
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
