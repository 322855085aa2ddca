#!/usr/bin/env bats
# Files as the command meets them. None of this depends on the back end, so it spares the GPU.

load ../support/common
load ../support/command

solve() {
    gpusolve solve --backend cpu "$@"
}

# mtx FILE KIND LINE...
mtx() {
    printf '%s\n' "%%MatrixMarket matrix $2" "${@:3}" >"$1"
}

# Starts a solve that stops in mid-batch, with part of X written, until descriptor 8 gets the rest.
start_stalled_solve() {
    py 'save(A=dominant(40000, 8, 8))'
    mkfifo pipe
    echo older >X.npy
    env --default-signal gpusolve solve pipe --rhs rowsum -o X.npy --report report.json \
        --backend cpu 3>&- &
    solver=$!
    exec 8>pipe
    head -c 18000000 A.npy >&8
}

@test ".npy in Fortran order, big-endian, integer, versions 2 and 3, and gzipped" {
    py '
a = (dominant(50, 6, 6) * 9).round()
save(plain=a, fortran=np.asfortranarray(a), big=a.astype(">f8"), integer=a.astype(">i4"),
     B=random(50, 6))
for version in (2, 3):
    with open(f"v{version}.npy", "wb") as file:
        np.lib.format.write_array(file, a, (version, 0))'
    gzip <plain.npy >zipped.npy
    solve plain.npy B.npy -o X.npy
    py 'check_files("plain")'
    for name in fortran big integer v2 v3 zipped; do
        solve $name.npy B.npy -o Y.npy
        cmp X.npy Y.npy
    done
}

@test "objects and files cut short are named for what they are" {
    py '
save(objects=np.array([[{}]], dtype=object), A=random(4000, 10, 10))'
    head -c 3000000 A.npy >short.npy
    gzip -1 <A.npy | head -c 2000000 >short.npy.gz
    refuses object solve objects.npy --rhs rowsum
    refuses "short.npy: " solve short.npy --rhs rowsum -o X.npy
    refuses "short.npy.gz: " solve short.npy.gz --rhs rowsum -o X.npy --backend cpu
    refuses "missing.npy: " solve missing.npy --rhs rowsum
    assert [ ! -e X.npy ]
}

@test "Matrix Market symmetries, patterns and repeats give the full matrix" {
    mtx skew.mtx 'array real skew-symmetric' '2 2' 3
    mtx hermitian.mtx 'coordinate complex hermitian' '2 2 3' '1 1 2 0' '2 1 1 1' '2 2 5 0'
    mtx pattern.mtx 'coordinate pattern symmetric' '2 2 2' '1 1' '2 1'
    mtx repeats.mtx 'coordinate integer general' '2 2 4' '1 1 1' '2 2 4' '1 1 2' '1 2 7'
    printf '%%%%matrixmarket MATRIX Array REAL General\r\n\r\n  2 2\r\n 1.0D+03\r\n\r\n2\r\n3\r\n4\r\n' |
        gzip >untidy.mtx
    mtx B.mtx 'array real general' '2 1' 1 2
    for name in skew hermitian pattern repeats untidy; do
        solve $name.mtx B.mtx -o $name.npy
    done
    py '
for name, a in dict(skew=[[0, -3], [3, 0]], hermitian=[[2, 1 - 1j], [1 + 1j, 5]],
                    pattern=[[1, 1], [1, 0]], repeats=[[3, 7], [0, 4]],
                    untidy=[[1000, 3], [2, 4]]).items():
    check(np.array(a), np.array([[1], [2]]), load(name))'
}

@test "Matrix Market with wrong counts, indices or an absurd size" {
    mtx few.mtx 'coordinate real general' '2 2 3' '1 1 1' '2 2 1'
    mtx many.mtx 'coordinate real general' '2 2 1' '1 1 1' '2 2 1'
    mtx range.mtx 'coordinate real general' '2 2 2' '1 1 1' '3 2 1'
    mtx huge.mtx 'array real general' '1000000000 1000000000' 1
    run -2 solve few.mtx --rhs rowsum
    assert_output --regexp 'few.mtx:[0-9]+: .*(3.* 2|2.* 3)'
    run -2 solve many.mtx --rhs rowsum
    assert_output --regexp 'many.mtx:4: .*(1.* 2|2.* 1)'
    run -2 solve range.mtx --rhs rowsum
    assert_output --regexp 'range.mtx:4: .*3.*2'
    refuses "huge.mtx:2: " solve huge.mtx --rhs rowsum
}

@test "text as people save it gives the same answer" {
    printf '4.5 1\n-2 3.25\n' >clean
    printf '4.5,1\n-2,3.25' >commas
    printf '4.5\t1\r\n-2\t3.25\r\n' >tabbed
    printf '4,5;1\n-2;3,25\n' >semicolons
    printf '\xef\xbb\xbfStiffness matrix\nleft,right\n4.5,1\n,\n\n-2,3.25\n' >spreadsheet
    printf '1\n2\n' >B
    solve clean B -o X.npy
    py 'check(np.array([[4.5, 1], [-2, 3.25]]), np.array([1, 2]), load("X"))'
    for name in commas tabbed semicolons spreadsheet; do
        run -0 solve $name B -o Y.npy --quiet
        cmp X.npy Y.npy
    done
    assert_one_message "spreadsheet"
}

@test "tables from the real pandas, R and NumPy give the answer of the .npy" {
    command -v Rscript >/dev/null && py 'import pandas' || skip "needs R and pandas"
    py '
import pandas as pd
a, b = np.array([[4.5, 1, 0], [-2, 3.25, 1], [0.5, 0, 7]]), np.array([1.5, -2.25, 3.5])
save(A=a, B=b)
for name, array in ("A", a), ("B", b):
    np.savetxt(f"{name}.numpy", array, header="a matrix")
    table = pd.DataFrame(array)
    table.to_csv(f"{name}.plain"), table.to_csv(f"{name}.bare", index=False)
    table.index = [3, 5, 8]
    table.to_csv(f"{name}.filtered"), table.to_csv(f"{name}.tabs", sep="\t", encoding="utf-16")
    table.to_csv(f"{name}.german", sep=";", decimal=","), table.to_string(f"{name}.printed")
    table.index = pd.date_range("2026-01-01", periods=3)
    table.to_csv(f"{name}.dates")'
    # shellcheck disable=SC2016 # R's own
    Rscript --vanilla -e 'for (name in c("A", "B")) {
        x <- read.table(paste0(name, ".numpy")); rownames(x) <- c(10, 20, 30)
        write.table(x, paste0(name, ".table")); write.table(x, paste0(name, ".dec"), dec = ",")
        write.table(x, paste0(name, ".headless"), col.names = FALSE)
        write.csv(x, paste0(name, ".csv")); write.csv2(x, paste0(name, ".csv2"))
        write.table(x, paste0(name, ".unquoted"), quote = FALSE) }'
    solve A.npy B.npy -o X.npy
    for kind in numpy plain bare filtered tabs german printed dates table dec headless csv csv2; do
        solve A.$kind B.$kind -o Y.npy
        cmp X.npy Y.npy
    done
    refuses "--labels yes" solve A.unquoted B.unquoted
    solve A.unquoted B.unquoted --labels yes -o Y.npy
    cmp X.npy Y.npy
}

@test "a table that could mislead is read as it was meant, or refused" {
    printf '2,0,0\n0,4,0\n0,0,5\n' >D
    printf '# type: diagonal matrix\n# rows: 3\n# columns: 3\n1\n1\n1\n' >B
    assert_equal "$(solve D B -q)" $'0.5 0 0\n0 0.25 0\n0 0 0.2'
    printf '%% Matrix Market Coordinate\n3 1 2\n1 1 1.5\n3 1 3.5\n' >B
    refuses "the banner is missing" solve D B
    printf '%s\t#NV\n' 1.5 2.5 3.5 >B
    refuses "'#NV'" solve D B
    printf '1,5\n22,25\n-3,75\n' >B
    refuses "2 columns with --decimal point, and one number with --decimal comma" solve D B
    assert_equal "$(solve D B -q --decimal comma)" $'0.75\n5.5625\n-0.75'
    run -0 solve D B -q --decimal point
    assert_line --index 1 "5.5 6.25"
    printf '4,500;1,250\n1,500;30,750\n' >A
    refuses "4.500 with --decimal comma, and 4500 with --decimal point" solve A --rhs rowsum
    refuses ":4: A must be square" solve <(yes 0 0) --rhs rowsum
}

@test "a row is taken as a vector, and X is a row too" {
    printf '2 0\n0 4\n' >A
    echo '1, 2' >B
    run -0 solve A B --quiet
    assert_output "0.5 0.5"
    echo 4 >one
    run -0 solve one B --quiet
    assert_output "0.25 0.5"
}

@test "shapes that do not fit are named" {
    py 'save(A=random(3, 3), wide=random(3, 4), batch=random(5, 3, 3), four=random(4),
             three=random(3), other=random(4, 3))'
    refuses "wide.npy: A must be square, (n, n) or (..., n, n), but its shape is (3, 4)" \
        solve wide.npy three.npy
    refuses "B has shape (4), but A (A.npy) has shape (3, 3), so B must be (3) or (..., 3, k)" \
        solve A.npy four.npy
    refuses "B has shape (4, 3), but A (batch.npy) has shape (5, 3, 3), so B must be (5, 3) for" \
        solve batch.npy other.npy
}

@test "a skipped line that spoils the shape is named in the error, in a list too" {
    printf '2 0\n0 4\n' >A
    printf 'about 1\n2\n' >B
    echo 'A B X.txt' >list
    refuses "(..., 2, k). B:1: skipped 'about 1'" solve A B
    refuses "(..., 2, k). B:1: skipped 'about 1'" solve --list list
}

@test "a batch of 1 x 1 systems takes B as one column of text" {
    py 'save(A=np.array([2.0, 4, 8]).reshape(3, 1, 1))'
    seq 3 >B
    run -0 solve A.npy B --quiet
    assert_output $'0.5\n0.5\n0.375'
}

@test "standard input holds A, B or the list" {
    echo 4 >A
    assert_equal "$(echo 2 | solve - A -q) $(echo 2 | solve A - -q)" "2 0.5"
    echo 'A A X.txt' | solve --list -
    assert_equal "$(cat X.txt)" 1
    refuses "A or B, not both" solve - - <A
}

@test "X reads back exactly from stdout and every format" {
    py 'save(A=random(7, 7), B=random(7, 2), I=np.eye(7))'
    solve A.npy B.npy -o X.npy
    solve A.npy B.npy >stdout
    solve A.npy B.npy -o - | cmp - stdout
    py 'assert (np.loadtxt("stdout") == load("X")).all()'
    for name in X.txt X.csv X.tsv X.mtx X.mtx.gz X.npy.gz; do
        solve A.npy B.npy -o $name
        solve I.npy $name -o back.npy
        cmp X.npy back.npy
    done
}

@test "no output may replace an input or another output, however it is spelled" {
    py 'save(A=random(3, 3), B=random(3))'
    ln -s A.npy link.npy
    cp B.npy before
    refuses "./B.npy: X would overwrite B" solve A.npy B.npy -o ./B.npy
    refuses "link.npy: X would overwrite A" solve A.npy B.npy -o link.npy
    refuses "the report would overwrite A" solve A.npy B.npy --report "$PWD/A.npy"
    refuses "the report would overwrite X" solve A.npy B.npy -o X.txt --report ../work/X.txt
    run -2 bash -c 'gpusolve solve A.npy B.npy >>B.npy'
    cmp B.npy before
    assert_files A.npy B.npy link.npy before
}

@test "so are two outputs that meet through a link to nothing" {
    py 'save(A=random(3, 3), B=random(3))'
    mkdir links
    ln -s ../X.txt links/report
    refuses "the report would overwrite X" solve A.npy B.npy -o X.txt --report links/report
    assert [ ! -e X.txt ]
}

@test "bad output paths are found before any input is read" {
    mkfifo never
    mkdir folder.npy
    refuses "nowhere/X.npy: " solve never --rhs rowsum -o nowhere/X.npy
    refuses "X.xlsx: " solve never --rhs rowsum -o X.xlsx
    refuses "folder.npy: " solve never --rhs rowsum -o folder.npy
    refuses "nowhere/r.json: " solve never --rhs rowsum -o X.npy --report nowhere/r.json
    assert_files never folder.npy
}

@test "a kill leaves the older X alone, and a catchable one leaves nothing else" {
    for signal in TERM INT HUP KILL; do
        start_stalled_solve
        kill -$signal "$solver"
        local ended=0
        wait "$solver" || ended=$?
        exec 8>&-
        assert_equal "$(kill -l "$ended")" $signal
        assert_equal "$(cat X.npy)" older
        assert_report "r['complete'] is False and (r['exit_status'] == $ended) != ($ended == 137)"
        [[ $signal == KILL ]] || assert_files A.npy X.npy pipe report.json
        rm pipe
    done
}

@test "X appears only when it is whole" {
    start_stalled_solve
    assert_equal "$(cat X.npy)" older
    tail -c +18000001 A.npy >&8
    exec 8>&-
    wait "$solver"
    py 'x = load("X"); assert x.shape == (40000, 8) and abs(x - 1).max() < 1e-13'
}

@test "a full disk and a closed pipe are machine failures" {
    py 'save(A=dominant(40000, 8, 8))'
    echo older >X.npy
    local command='gpusolve solve A.npy --rhs rowsum --backend cpu'
    run -1 bash -c "ulimit -f 500; $command -o X.npy --report report.json"
    assert_one_message "X.npy: "
    assert_equal "$(cat X.npy)" older
    assert_files A.npy X.npy report.json
    assert_report 'r["complete"] is False and r["failure"].startswith("X.npy: ")'
    run -1 bash -c "$command >/dev/full"
    assert_one_message "standard output: "
    run -1 bash -o pipefail -c "$command | true"
    assert_one_message "standard output: "
}

@test "closed standard streams do not end up in X" {
    py 'save(A=np.diag([1, 1e-20]), B=random(2))'
    solve A.npy B.npy -o X.npy --report report.json --no-strict <&- >&- 2>&-
    py 'check_files()'
    assert_report 'r["systems"] == 1'
}

@test "odd names stay text in messages and the report" {
    local name=$'a "b\\\t\e[31m\xff\xc3\xa9'
    mkdir "$name"
    echo 0 >"$name/A"
    echo 'A A X.txt' >"$name/list"
    run -3 solve --list "$name/list" --report report.json
    assert_report 'r["flagged"][0]["file"] == "a \"b\\\t\x1b[31m\ufffd\xe9/A"'
    run -2 solve "$name/A" --rhs rowsum -o "$name/A"
    refute_output --partial $'\e'
}
