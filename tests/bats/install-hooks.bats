#!/usr/bin/env bats
# install.sh --hooks and --remove-hooks. The machine's own /etc, /run and /opt are never written.

load ../support/common

version=$(<"$GPUSOLVE_TEST_SOURCE/VERSION")
other_user=65534

install_hooks() {
    "$GPUSOLVE_TEST_SOURCE/install.sh" --hooks --build-dir "$BATS_FILE_TMPDIR/the build" "$@"
}

remove_hooks() {
    "$GPUSOLVE_TEST_SOURCE/install.sh" --remove-hooks "$@"
}

# The one build, made where CMake can find no library or header, and there is no C++ or CUDA.
setup_file() {
    echo "set(CMAKE_FIND_ROOT_PATH /nowhere)" >"$BATS_FILE_TMPDIR/bare.cmake"
    printf 'set(CMAKE_FIND_ROOT_PATH_MODE_%s ONLY)\n' LIBRARY INCLUDE PACKAGE \
        >>"$BATS_FILE_TMPDIR/bare.cmake"
    CMAKE_TOOLCHAIN_FILE=$BATS_FILE_TMPDIR/bare.cmake CXX=false CUDACXX=false \
        DESTDIR=$BATS_FILE_TMPDIR/first install_hooks
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    umask 022
    export DESTDIR="$PWD/the node"
    prefix=$DESTDIR/opt/gpusolve
    config=$DESTDIR/etc/gpusolve/mps.conf
    program=$BATS_FILE_TMPDIR/first/opt/gpusolve/bin/gpusolve-mps
}

require_root() {
    ((EUID == 0)) || skip "needs root"
}

files_on_node() {
    find "$DESTDIR" ! -type d -printf '%P\n' | LC_ALL=C sort
}

# refuses_place TEXT OPTION...
refuses_place() {
    run install_hooks "${@:2}"
    assert_failure 1
    assert_output --partial "$1"
    assert_equal "$(find . -name prolog.sh)" ""
}

documented_keys() {
    sed -nE '/^\| Key /,/^$/s/^\| \W([a-z_]+)\W .*/\1/p' "$GPUSOLVE_TEST_SOURCE/docs/mps-admin.md" |
        sort
}

# complete_words WORD...: what Tab offers for the last word.
complete_words() {
    local COMP_WORDS=(gpusolve-mps "$@") COMP_CWORD=$# COMPREPLY
    # shellcheck source=packaging/completion.bash
    source "$GPUSOLVE_TEST_SOURCE/packaging/completion.bash"
    _gpusolve_mps
    printf '%s\n' "${COMPREPLY[@]}" | LC_ALL=C sort -u | xargs
}

# on_live_node COMMAND...: without DESTDIR, where /etc, /run and /var/log are this test's folders.
on_live_node() {
    # shellcheck disable=SC2016 # for the inner shell
    env -u DESTDIR unshare --mount sh -ec '
        for folder in /etc /run /var/log; do mount --bind "live$folder" "$folder"; done
        exec "$@"' sh "$@"
}

@test "a node gets these files and no solver, readable by all and writable by the owner alone" {
    umask 000
    install_hooks
    assert_equal "$(files_on_node)" "$(printf '%s\n' \
        etc/{gpusolve/mps.conf,{sysusers,tmpfiles}.d/gpusolve.conf} \
        opt/gpusolve/{bin/gpusolve-mps,libexec/gpusolve/{epilog,prolog,task-prolog}.sh} \
        opt/gpusolve/share/{bash-completion/completions/gpusolve-mps,man/man1/gpusolve-mps.1} \
        opt/gpusolve/share/doc/gpusolve-mps/{LICENSE,mps{,-admin,-install}.md} \
        opt/gpusolve/share/gpusolve/{hooks-manifest,node-setup.sh} | LC_ALL=C sort)"
    assert_equal "$(find "$DESTDIR" ! -uid "$EUID" -o ! -perm 755 ! -perm 644)" ""
    run grep -rlF "$DESTDIR" "$DESTDIR"
    assert_failure 1
}

@test "gpusolve-mps needs no library but libc" {
    assert_equal "$("$program" --version)" "gpusolve-mps $version"
    needed=$(readelf -d "$program" | sed -nE 's/.*(NEEDED|R.*PATH).*\[(.*)\]/\2/p')
    assert_equal "$needed" libc.so.6
}

@test "the slurm.conf lines are printed, and the site's file and hooks stay as they are" {
    mkdir -p "$DESTDIR/etc/slurm/prolog.d"
    echo 'Prolog=/etc/slurm/prolog.d/*' >"$DESTDIR/etc/slurm/slurm.conf"
    echo 'exit 0' >"$DESTDIR/etc/slurm/prolog.d/site"
    cp -r "$DESTDIR/etc/slurm" before
    SLURM_CONF=$DESTDIR/etc/slurm/slurm.conf run -0 install_hooks --prefix /usr/local
    assert_line "    Prolog=/usr/local/libexec/gpusolve/prolog.sh"
    assert_line "    Epilog=/usr/local/libexec/gpusolve/epilog.sh"
    assert_line "    PrologFlags=Alloc"
    assert_line "    TaskProlog=/usr/local/libexec/gpusolve/task-prolog.sh"

    run -0 install_hooks --prefix "/site apps"
    assert_line '    Prolog="/site apps/libexec/gpusolve/prolog.sh"'
    remove_hooks --prefix /usr/local
    diff -r before "$DESTDIR/etc/slurm"
}

@test "each hook finds the program through a link, in a moved tree, with no PATH" {
    install_hooks
    mv "$prefix" "moved tree"
    for hook in prolog epilog task-prolog; do
        ln -s "$PWD/moved tree/libexec/gpusolve/$hook.sh" "$hook"
        run -0 env -i GPUSOLVE_MPS_CONFIG="$PWD/absent.conf" \
            strace -f -o trace -e trace=execve "./$hook"
        assert grep -qE 'execve\(".*/moved tree/.*/bin/gpusolve-mps"' trace
        refute_output --partial "not found"
    done
}

@test "the template, the man page and the guide have the same keys, and the values are valid" {
    install_hooks
    sed -nE 's/^#([a-z_]+ = )/\1/p' "$config" >all.conf
    assert_equal "$(cut -d ' ' -f 1 all.conf | sort)" "$(documented_keys)"
    for key in $(documented_keys); do
        assert grep -qE "^\.BR (.* )?$key( |$)" "$prefix/share/man/man1/gpusolve-mps.1"
    done
    sed -i "s|/run/gpusolve|/nowhere|" all.conf
    run -0 "$program" --config all.conf status
    assert_output "no job on this node"
    echo "mood = always" >>all.conf
    run "$program" --config all.conf status
    assert_output --partial "unknown key 'mood'"
}

@test "systemd makes the folders and the group from their entries" {
    require_root
    command -v systemd-sysusers || skip "needs systemd's tools"
    install_hooks
    systemd-sysusers --root "$DESTDIR"
    assert grep -qE '^gpusolve-mps:x:[0-9]+:$' "$DESTDIR/etc/group"
    systemd-tmpfiles --create --root "$DESTDIR"
    assert_equal "$(stat -c '%u %a' "$DESTDIR"/{run,var/log}/gpusolve | xargs)" "0 755 0 755"
}

@test "an upgrade renames over the files in use, drops old ones, and keeps the config" {
    install_hooks
    echo "mode = opt-in" >"$config"
    ln "$prefix"/{bin/gpusolve-mps,libexec/gpusolve/epilog.sh} .
    touch "$prefix/libexec/gpusolve/"{old,site}.sh
    echo libexec/gpusolve/old.sh >>"$prefix/share/gpusolve/hooks-manifest"

    run -0 install_hooks
    assert_line "==> Kept your $config"
    assert_equal "$(<"$config")" "mode = opt-in"
    assert [ ! gpusolve-mps -ef "$prefix/bin/gpusolve-mps" ]
    assert [ ! epilog.sh -ef "$prefix/libexec/gpusolve/epilog.sh" ]
    assert_equal "$(ls -A "$prefix/libexec/gpusolve")" \
        "$(printf '%s.sh\n' epilog prolog site task-prolog)"
}

@test "removal leaves no file and no folder of ours" {
    install_hooks
    remove_hooks
    assert_equal "$(find "$DESTDIR" -mindepth 1 -printf '%P\n' | sort | xargs)" \
        "etc etc/sysusers.d etc/tmpfiles.d opt"
    run -1 remove_hooks
    assert_output --partial "put no hooks in $prefix"
}

@test "removal keeps an edited config, and what else is in a shared prefix" {
    mkdir -p "$DESTDIR"/usr/local/{bin,libexec}
    touch "$DESTDIR/usr/local/bin/other"
    install_hooks --prefix /usr/local
    echo "mode = opt-in" >>"$config"
    run -0 remove_hooks --prefix /usr/local
    assert_line "==> Kept your $config"
    assert_equal "$(files_on_node | xargs)" "etc/gpusolve/mps.conf usr/local/bin/other"
    assert [ -d "$DESTDIR/usr/local/libexec" ]
}

@test "a place that a group or others can write is refused, wherever it is on the way" {
    shared=("$prefix"/share/{man,man/man1,doc,bash-completion/completions})
    mkdir -p "$prefix"/{bin,libexec} "${shared[@]}" "${config%/*}"
    touch "$config"
    for path in "$DESTDIR/opt" "$prefix"{,/bin,/libexec} "${shared[@]}" "$DESTDIR/etc" "$config"; do
        for who in g o; do
            chmod "$who+w" "$path"
            refuses_place "$path can be written by its group or by others"
            chmod "$who-w" "$path"
        done
    done
}

@test "a sticky folder may be on the way, but may not hold the program" {
    mkdir -p "$DESTDIR"/tmp/bin
    chmod 1777 "$DESTDIR"/tmp{,/bin}
    refuses_place "tmp/bin can be written" --prefix /tmp
    install_hooks --prefix /tmp/ours
    assert [ -x "$DESTDIR/tmp/ours/bin/gpusolve-mps" ]
}

@test "a link is judged by where it leads" {
    mkdir -p "$DESTDIR"/{opt,open/inner,closed}
    chmod 777 "$DESTDIR/open"
    ln -s ../open/inner "$prefix"
    refuses_place "open can be written"
    ln -sfn ../absent "$prefix"
    refuses_place "leads nowhere"
    ln -sfn ../closed "$prefix"
    install_hooks
    assert [ -x "$DESTDIR/closed/bin/gpusolve-mps" ]
}

@test "another user's folder is refused" {
    require_root
    mkdir -p "$prefix"
    chown "$other_user" "$DESTDIR/opt"
    refuses_place "opt belongs to user $other_user"
}

@test "without root or DESTDIR, both options stop at once" {
    local as_user=()
    ((EUID != 0)) || as_user=(setpriv --reuid "$other_user" --regid "$other_user" --clear-groups)
    "${as_user[@]}" test -r "$GPUSOLVE_TEST_SOURCE/install.sh" || skip "the source is private"
    for option in --hooks --remove-hooks; do
        run -1 env -u DESTDIR "${as_user[@]}" "$GPUSOLVE_TEST_SOURCE/install.sh" "$option" \
            --prefix "$PWD/prefix"
        assert_output --partial "run this as root, or set DESTDIR"
    done
}

@test "a live install makes the group, and is not removed while a job needs the epilog" {
    require_root
    mkdir -p live/{etc,run,var/log}
    cp -a /etc/{passwd,alternatives,ld.so.cache} live/etc
    echo root:x:0: >live/etc/group
    on_live_node true || skip "needs a mount namespace"
    installer=("$GPUSOLVE_TEST_SOURCE/install.sh" --prefix "$PWD/gpusolve")
    on_live_node "${installer[@]}" --hooks --build-dir "$BATS_FILE_TMPDIR/the build"
    assert grep -qE '^gpusolve-mps:x:[0-9]+:$' live/etc/group

    # The job opts out, which gives it a record and needs no GPU.
    job=(env SLURM_JOB_ID=7 SLURM_JOB_UID="$other_user" SLURM_JOB_GPUS=0 SLURM_JOB_COMMENT=nomps)
    on_live_node "${job[@]}" gpusolve/libexec/gpusolve/prolog.sh
    run -1 on_live_node "${installer[@]}" --remove-hooks
    assert_output --partial "still need the epilog"
    printf '\0' >>live/etc/gpusolve/mps.conf
    run -1 on_live_node "${installer[@]}" --remove-hooks
    assert_output --regexp "NUL byte.*cannot list this node's jobs"
    truncate --size=-1 live/etc/gpusolve/mps.conf
    chmod g+w live/run/gpusolve/7
    run -1 on_live_node "${installer[@]}" --remove-hooks
    assert_output --regexp "gpusolve/7.*cannot list this node's jobs"
    chmod g-w live/run/gpusolve/7

    on_live_node "${installer[@]}" --hooks --build-dir "$BATS_FILE_TMPDIR/the build"
    on_live_node "${job[@]}" gpusolve/libexec/gpusolve/epilog.sh
    on_live_node "${installer[@]}" --remove-hooks
    assert_equal "$(find . -name 'gpusolve*')" ""
}

@test "help, the man page and completion name the same options" {
    offered=$(for command in start stop exec status; do complete_words "$command" --; done
        complete_words --)
    options=$("$program" --help | sed '/^Examples/,$c --help --version' |
        grep -oE -e '--[a-z]+' | sort -u)
    assert_equal "$(grep -oE -e '--[a-z]+' <<<"$offered" | sort -u)" "$options"
    for option in $options; do
        assert grep -qF -e "${option//-/\\-}" "$GPUSOLVE_TEST_SOURCE/docs/man/gpusolve-mps.1"
    done
}

@test "completion knows commands and values, and what follows --" {
    assert_equal "$(complete_words st)" "start status stop"
    assert_equal "$(complete_words --config stop ex)" exec
    assert_equal "$(complete_words --config '')" ""
    assert_equal "$(complete_words exec --map '')" "block cyclic numa"
    assert_equal "$(complete_words exec --map = n)" numa
    assert_equal "$(complete_words exec -- readlin)" readlink
    assert_equal "$(complete_words exec -- program --m)" ""
}
