#!/usr/bin/env bats
# Help, usage errors, progress, gen, info and selftest.

load ../support/common
load ../support/command

subcommands=(solve inv logdet gen info selftest bench)

# complete_words WORD...: what Tab offers for the last word.
complete_words() {
    local COMP_WORDS=(gpusolve "$@") COMP_CWORD=$# COMPREPLY
    # shellcheck source=src/cli/completion.bash
    source "$GPUSOLVE_TEST_SOURCE/src/cli/completion.bash"
    _gpusolve
    printf '%s\n' "${COMPREPLY[@]}" | sort
}

@test "help goes to stdout with examples, and the version is the project's" {
    for command in "" "${subcommands[@]}"; do
        run -0 --separate-stderr gpusolve ${command:+"$command"} --help
        assert_line --index 0 --partial "Usage: gpusolve $command"
        assert_line "Examples:"
        assert_equal "$(gpusolve help ${command:+"$command"})" "$output"
    done
    run -0 gpusolve --version
    assert_output "gpusolve $(cat "$GPUSOLVE_TEST_SOURCE/VERSION")"
    run -1 bash -c 'gpusolve --help >/dev/full'
}

@test "help, man pages and completion name the same options" {
    local command option options
    for command in "${subcommands[@]}"; do
        options=$(gpusolve "$command" --help | sed -nE 's/^ +(-., )?(--[a-z-]+).*/\2/p' | sort)
        assert_equal "$(complete_words "$command" x --)" "$options"
        for option in $options; do
            grep -qF -- "${option//-/\\-}" "$GPUSOLVE_TEST_SOURCE/docs/man/gpusolve-$command.1" ||
                fail "gpusolve-$command.1 lacks $option"
        done
    done
}

@test "completion knows commands and values, and leaves files to bash" {
    assert_equal "$(complete_words s | xargs)" "selftest solve"
    assert_equal "$(complete_words solve --type c | xargs)" "c128 c64"
    assert_equal "$(complete_words solve --mpi = o | xargs)" "off on"
    assert_equal "$(complete_words bench "" | xargs)" "batch comm distributed graphs mixed replay single"
    assert_equal "$(complete_words solve A)" ""
}

@test "bad usage is one line and exit 2" {
    run -2 gpusolve
    refuses "'slove' is not a command" slove
    refuses "name the file that holds A" solve
    refuses "B is missing" solve A
    refuses "either B or --rhs" solve A B --rhs rowsum
    refuses "name X with -o" solve A B X
    refuses "the list names every" solve --list L -o X.npy
    refuses "'--report' needs a value" solve A B --report
    refuses "'--strict=1' takes no value" solve A B --strict=1
    refuses "'-z' is not a known option" solve A B -z
    refuses "-o is given twice" solve A B -o X.npy -o Y.npy
    refuses "--type takes f32, f64, c64 or c128, not 'f16'" solve A B --type f16
    refuses "--graphs takes auto, on or off" solve A B --graphs yes
    refuses "need the checks" solve A B --refine --no-check
    refuses "need the checks" solve A B --condition --no-check
    refuses "-n takes a whole number" gen -n 1e3 A.npy
    refuses "give -n" gen A.npy
    refuses "more than any disk holds" gen -n 1000000 --count 1000000000 A.npy
    refuses "B would overwrite A" gen -n 2 A.npy ./A.npy
    refuses "A.mtx: " gen -n 2 --count 2 A.mtx B.npy
    refuses "unexpected 'gpu'" info gpu
    refuses "--sizes takes" selftest --sizes 5-2
    refuses "give --engine auto" selftest --backend cpu --engine native
    assert_files
}

@test "long work shows a bar on a terminal, within its width, and quick work none" {
    echo 2 >A
    run -0 on_terminal bash -c 'gpusolve solve <(sleep 1.5; cat A) A -o X.txt --backend cpu'
    assert_output --regexp $'\r''\[[-#]{24}\] reading, 1 s'$'\e''\[K'
    assert_output --partial $'\r\e[Kgpusolve: 1 ok'
    run -0 on_terminal bash -c 'gpusolve solve <(sleep 1; cat A) A -o X.txt --backend cpu -q'
    assert_output ""
    run -0 on_terminal gpusolve solve A A -o X.txt --backend cpu
    refute_output --partial $'\e'
}

@test "long work leaves plain lines in a log" {
    echo 2 >A
    printf '%s\n' 'A A X.txt' 'slow A Y.txt' >list
    mkfifo slow
    (wait_until grep -q systems log && cat A) >slow 3>&- &
    gpusolve solve --list list --backend cpu 2>log
    run cat log
    assert_line --index 0 "gpusolve: 50% solving, 1 of 2 systems, 5 s"
    assert_line --index 1 --partial "2 ok"
}

@test "gen gives the documented shapes, and a B that its solution solves" {
    gpusolve gen -n 100 --seed 1 A.npy B.npy --solution X.npy
    py 'check_files(); a = load("A"); assert a.shape == (100, 100) and load("B").shape == (100,)
assert -1 <= a.min() < -0.99 and 0.99 < a.max() < 1 and abs(a.mean()) < 0.03'
    for type in f32:f4 f64:f8 c64:c8 c128:c16; do
        gpusolve gen -n 5 --count 7 --nrhs 3 --type ${type%:*} A.npy B.npy --solution X.npy
        py "check_files(); assert load('B').shape == (7, 5, 3) and load('A').dtype == '${type#*:}'"
    done
}

@test "gen depends on the seed alone, not on threads, count or format" {
    gpusolve gen -n 32 --count 9000 --seed 5 A.npy B.npy --solution X.npy
    OMP_NUM_THREADS=1 gpusolve gen -n 32 --count 9000 --seed 5 C.npy D.npy
    cmp A.npy C.npy
    cmp B.npy D.npy
    gpusolve gen -n 32 --seed 5 first.txt
    gpusolve gen -n 32 --seed 6 other.txt
    py '
a, b, x = (load(name) for name in "ABX")
check(a[::500], b[::500], x[::500])
assert (np.loadtxt("first.txt") == a[0]).all() and (np.loadtxt("other.txt") != a[0]).all()
assert len(np.unique(a[:, 0, 0])) == 9000'
}

@test "gen's kinds are what they say" {
    local kind
    for kind in dominant ill-conditioned singular wilkinson hilbert; do
        gpusolve gen -n 20 --count 4 --kind $kind $kind.npy B-$kind.npy
        echo $kind.npy B-$kind.npy X-$kind.npy
    done >list
    py '
a = abs(load("dominant"))
assert (2 * a.diagonal(axis1=1, axis2=2) > a.sum(2)).all()
w = np.eye(20) - np.tri(20, k=-1)
w[:, -1] = 1
assert (load("wilkinson") == w).all()
assert (load("hilbert") == 1 / (np.indices((20, 20)).sum(0) + 1)).all()'
    run -3 gpusolve solve --list list --report report.json
    assert_report 'flagged[:8] == [(i, "ill_conditioned" if i < 8 else "singular") for i in range(4, 12)]'
}

@test "gen leaves nothing on a full disk" {
    run -1 bash -c 'ulimit -f 100; gpusolve gen -n 500 A.npy B.npy'
    assert_one_message "A.npy: "
    assert_files
}

@test "info names the default back end and why, with or without a GPU" {
    local backend=cpu
    if has_gpu; then backend=cuda; fi
    run -0 gpusolve info
    assert_line --regexp "^default: +$backend \(.+\)$"
    assert_line --regexp '^link: +(pruned|slim|shared|none)$'
    gpusolve info --json >info.json
    assert_json info.json "r['backend'] == '$backend' and r['backend'] in r['backends']
        and bool(r['devices']) == ('$backend' == 'cuda') and isinstance(r['mps'], bool)
        and all(d['uuid'].startswith(('GPU-', 'MIG-')) and d['memory'] > 0 for d in r['devices'])"
    CUDA_VISIBLE_DEVICES='' gpusolve info --json >info.json
    assert_json info.json 'r["devices"] == [] and r["backend"] != "cuda" and r["reason"]'
}

@test "selftest --quick passes in every type on every engine" {
    run -0 gpusolve selftest --quick
    local engines=(auto vendor) engine type
    if has_gpu; then engines[0]=native; fi
    for engine in "${engines[@]}"; do
        for type in f32 f64 c64 c128; do
            assert_line --regexp "^$engine +$type +[1-9][0-9]+ +[1-9][0-9]+ +0 "
        done
    done
    assert_line --partial "selftest passed"
}

@test "selftest takes a type and sizes, and fails without its back end" {
    run -0 gpusolve selftest --backend cpu --type c64 --sizes 3,10-30:10
    assert_equal "${#lines[@]}" 4
    assert_line --regexp '^auto +c64 +4 '
    assert_line --regexp '^vendor +c64 +4 '
    CUDA_VISIBLE_DEVICES='' run -1 gpusolve selftest --backend cuda --quick
}
