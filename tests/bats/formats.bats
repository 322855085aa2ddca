#!/usr/bin/env bats
# Files that the real NumPy, h5py, SciPy and Octave write and read.

load ../support/common
load ../support/command

solve() {
    gpusolve solve --backend cpu --quiet "$@"
}

octave() {
    command -v octave-cli >/dev/null || skip "needs Octave"
    octave-cli --norc --no-history --quiet --eval "$1"
}

# same_as PLAIN INPUT...: each input, as A, gives the very X that PLAIN.npy gives.
same_as() {
    local input
    solve "$1.npy" "${rhs:-B}.npy" -o X.npy
    for input in "${@:2}"; do
        solve "$input" "${rhs:-B}.npy" -o Y.npy
        cmp X.npy Y.npy || fail "$input differs from $1.npy"
    done
}

@test ".npz, stored and compressed, gives the answer of the .npy" {
    needs npz
    py '
a = dominant(3000, 6, 6, dtype="c16")
save(A=a, B=random(3000, 6))
np.savez("s.npz", A=a, F=np.asfortranarray(a), B=load("B"))
np.savez_compressed("one.npz", a.astype(">c16"))
import shutil, zipfile
with zipfile.ZipFile(shutil.copy("s.npz", "twice.npz"), "a") as archive:
    archive.write("A.npy", "B.npy")'
    refuses "holds that name 2 times" solve A.npy twice.npz:B
    gzip -1 <one.npz >renamed
    same_as A s.npz:A s.npz:F s.npz:A.npy one.npz one.npz:arr_0 renamed <(cat one.npz)
    solve s.npz:A s.npz:B -o Y.npy
    cmp X.npy Y.npy
    refuses "s.npz: the file holds several arrays: A, F, B; name one, as in s.npz:A" \
        solve s.npz B.npy
    refuses "s.npz:C: no array of numbers has that name; the file holds A, F, B" solve s.npz:C B.npy
    refuses "a .npy file holds one array, with no name; leave out ':A'" solve A.npy:A B.npy
}

@test "HDF5 in any type and storage gives the answer of the .npy" {
    needs h5 h5py
    py '
import h5py
a, z = (dominant(700, 5, 5) * 9).round(), dominant(700, 5, 5, dtype="c16")
save(A=a, Z=z, S=z.astype("c8"), half=a.astype("f4"), B=random(700, 5, 2, dtype="f4"),
     eye=np.eye(5) + 0 * a)
with h5py.File("run.h5", "w") as f:
    for name, dtype in dict(A="f8", big=">f8", int="i2", long="g", half="f2").items():
        f[name] = a.astype(dtype)
    f["bool"], f["step/Z"], f["S"] = load("eye") > 0, z, load("S")
    f["link"], f["external"] = h5py.SoftLink("/A"), h5py.ExternalLink("block.h5", "A")
    f.create_dataset("chunked", data=a, chunks=(33, 2, 3))
    f.create_dataset("packed", data=z, compression="gzip", shuffle=True, fletcher32=True)
    swapped = np.empty(z.shape, [("Imag", "f8"), ("Real", "f8")])
    swapped["Real"], swapped["Imag"] = z.real, z.imag
    f["swapped"] = swapped
with h5py.File("block.h5", "w", userblock_size=4096, libver="latest") as f:
    f["A"], f["title"], f["version"] = a, "a run", 3'
    gzip -1 <run.h5 >run.h5.gz
    same_as A run.h5:{A,/A,big,int,long,link,external,chunked} block.h5 run.h5.gz:A
    same_as Z run.h5:{/step/Z,packed,swapped}
    same_as S run.h5:S
    same_as half run.h5:half
    same_as eye run.h5:bool
    solve A.npy B.npy --type c64 -o X.npy
    solve run.h5:chunked B.npy --type c64 -o Y.npy
    cmp X.npy Y.npy
    refuses "several arrays: /A (700 x 5 x 5), /S (700 x 5 x 5), " solve run.h5 B.npy
    refuses "holds /A (700 x 5 x 5), /title (not an array of numbers)" solve block.h5:title B.npy
}

@test "HDF5 values that are not there are not solved as numbers" {
    needs h5 h5py
    mkdir run
    py '
import h5py
a = dominant(5, 5, dtype="f4")
save(A=a, B=random(5))
with h5py.File("run/part.h5", "w") as f:
    f["A"] = a
with h5py.File("run/s.h5", "w") as f:
    for name, source in dict(beside="part.h5", here="run/part.h5", moved="/moved/part.h5",
                             own=".", gone="gone.h5").items():
        layout = h5py.VirtualLayout(a.shape, a.dtype)
        layout[:] = h5py.VirtualSource(source, "A", a.shape)
        f.create_virtual_dataset(name, layout)
    f["A"], f["single"], f["double"] = a, a, a.astype("f8")
    f["single"][4, 4] = f["double"][4, 4] = -999.9
    for name in "A", "single", "double":
        f[name].attrs["_FillValue"] = -999.9'
    ln -s run/s.h5 link.h5
    gzip <run/s.h5 >s.h5.gz
    same_as A run/s.h5:{A,beside,here,moved,own} link.h5:beside
    refuses "its source gone.h5:A cannot be opened" solve run/s.h5:gone B.npy
    refuses "its source part.h5:A cannot be opened" solve s.h5.gz:beside B.npy
    refuses "_FillValue, -999.9" solve run/s.h5:single B.npy
    refuses "_FillValue, -999.9" solve run/s.h5:double B.npy
}

@test "SciPy's .mat gives the answer of the .npy, dense, sparse or a batch" {
    needs mat scipy
    py '
import scipy.io, scipy.sparse
a, z = (dominant(300, 300) * 9).round(), dominant(300, 300, dtype="c16")
save(A=a, Z=z, S=z.astype("c8"), B=random(300, dtype="f4"), batch=dominant(9, 4, 4),
     b=random(9, 4, 2))
arrays = dict(A=a, int=a.astype("i4"), Z=z, S=load("S"), sparse=scipy.sparse.csr_matrix(z),
              Problem=dict(name="text", A=scipy.sparse.csc_matrix(a)), batch=load("batch"),
              b=load("b"))
scipy.io.savemat("s.mat", arrays)
scipy.io.savemat("z.mat", arrays, do_compression=True)
scipy.io.savemat("v4.mat", dict(Z=z, sparse=arrays["Problem"]["A"]), format="4")
open("big.mat", "wb").write(np.array([1000, 300, 300, 0, 2], ">i4").tobytes() + b"A\0"
                            + a.astype(">f8").tobytes("F"))'
    same_as A {s,z}.mat:{A,int,Problem.A} big.mat
    refuses "a sparse matrix of version 4" solve v4.mat:sparse B.npy
    same_as Z {s,z}.mat:{Z,sparse} v4.mat:Z
    same_as S z.mat:S
    rhs=b same_as batch s.mat:batch
    solve z.mat:batch z.mat:b -o Y.npy
    cmp X.npy Y.npy
    refuses "Problem.name (not an array of numbers), Problem.A (300 x 300), batch (9 x 4 x 4)" \
        solve z.mat B.npy
}

# No program here writes version 7.3, so h5py lays it out as MATLAB does.
@test "MATLAB 7.3 is not transposed, complex, sparse or in pages" {
    needs h5 h5py scipy
    py '
import h5py, scipy.sparse
z, batch = dominant(7, 7, dtype="c16"), dominant(600, 4, 4, dtype="c16")
save(Z=z, B=random(7), batch=batch, b=random(600, 4))
def put(group, name, a, kind="double"):
    a = np.ascontiguousarray(a.T)
    stored = a.view([("real", "f8"), ("imag", "f8")]) if a.dtype.kind == "c" else a
    dataset = group.create_dataset(name, data=stored, compression="gzip")
    dataset.attrs["MATLAB_class"] = np.bytes_(kind)
with h5py.File("s.mat", "w", userblock_size=512) as f:
    put(f, "Z", z), put(f.create_group("s"), "Z", z), put(f.create_group("#refs#"), "a", z)
    put(f, "pages", batch.transpose(1, 2, 0)), put(f, "b", load("b").T), put(f, "first", batch)
    put(f, "text", np.eye(7, dtype="u2"), "char")
    sparse, group = scipy.sparse.csc_matrix(z), f.create_group("sparse")
    group.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(7))
    put(group, "data", sparse.data)
    group["ir"], group["jc"] = sparse.indices.astype("u8"), sparse.indptr.astype("u8")
with open("s.mat", "r+b") as f:
    f.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")'
    tail -c +513 s.mat >bare.h5
    same_as Z s.mat:{Z,s.Z,/s/Z,sparse} bare.h5:Z
    rhs=b same_as batch s.mat:{pages,first}
    solve s.mat:pages s.mat:b -o Y.npy
    cmp X.npy Y.npy
    refuses "holds Z (7 x 7), b (4 x 600), first (600 x 4 x 4), pages (4 x 4 x 600), s/Z (7 x 7), \
sparse (7 x 7), text (not an array of numbers)" solve s.mat:text B.npy
}

# Laid out by h5py too, with the marks that these programs leave.
@test "HDF5 that shows itself to be from Julia or R is never solved as its transpose" {
    needs h5 h5py
    py '
import h5py
save(A=dominant(7, 7), B=random(7))
for name, mark in dict(jld2=b"HDF5-based Julia Data Format, version 0.2.0",
                       jld=b"Julia data file (HDF5), version 0.1.3").items():
    with h5py.File(name, "w", userblock_size=512) as f:
        f["A"], f["B"] = load("A").T, load("B")
    with open(name, "r+b") as f:
        f.write(mark)
with h5py.File("r.h5", "w") as f:
    f["A"], f["B"] = load("A").T, load("B")
    f["A"].attrs["rhdf5-NA.OK"] = f["B"].attrs["rhdf5-NA.OK"] = 1'
    same_as A jld2:A jld:A
    for b in jld2:B r.h5:B; do
        solve A.npy $b -o Y.npy
        cmp X.npy Y.npy
    done
    refuses "it is the transpose unless native = TRUE" solve r.h5:A B.npy
}

@test "Octave's files, in each of its formats, give the answer of the .npy" {
    needs mat
    needs h5
    py '
a = np.array([[4, 1, 0], [-2, 5, 1], [0, 3, 7.0]])
save(A=a, Z=a + 1j * a.T ** 2, D=np.diag([2.0, 4, 5]), P=np.eye(3)[[1, 2, 0]],
     B=np.array([1, 1.5, 2]), pages=np.array([a, 2 * a.T]), b=random(2, 3))'
    octave '
A = [4 1 0; -2 5 1; 0 3 7]; Z = A + 1i * (A.^2).'"'"'; I = int32(A); S = sparse(A); C = sparse(Z);
D = diag([2 4 5]); P = eye(3)([2 3 1], :); Q = eye(3)(:, [3 1 2]);
pages = cat(3, A, 2 * transpose(A));
r = 1:0.5:2; note = "text"; s.A = 1; s.c = {2, struct("Z", 3)};
for format = {"text", "v6", "v7", "hdf5"}
    save(["-" format{1}], format{1}, "note", "s", ...
         "A", "Z", "I", "S", "C", "D", "P", "Q", "pages", "r");
end
save -text one A; save -ascii -double ascii A; save -binary binary A; save -zip zipped S;
csvwrite("csv", Z);
L = sparse(A > 0); save -v7 logical L; A = transpose(A); f = @(x) A * x; A = transpose(A);
save -text captured f A;
save -text twice A; save -v7 twice7 A; A = 2 * A; save -append twice A; save -v7 -append twice7 A'
    same_as A {text,v6,v7,hdf5}:{A,I,S} hdf5:/A/value one ascii zipped captured{,:A}
    same_as Z {text,v6,v7,hdf5}:{Z,C} csv
    same_as D {text,v7}:D
    same_as P {text,v7}:{P,Q}
    rhs=b same_as pages {text,v7,hdf5}:pages
    assert_equal "$(solve D.npy text:r)" "0.5 0.375 0.4"
    refuses "several arrays: note (not an array of numbers), s (not an array of numbers), A (3 x 3)" \
        solve text B.npy
    refuses "save -v7" solve binary B.npy
    refuses "holds that name 2 times" solve twice:A B.npy
    refuses "holds that name 2 times" solve twice7:A B.npy
    # Some versions of Octave save this wrongly.
    run solve logical --rhs rowsum --type f64 -o ones.npy
    if ((status == 2)); then
        assert_one_message "other values than 0 and 1"
    else
        py 'save(L=load("A") > 0)'
        same_as L logical
    fi
}

@test "X reads back in NumPy, h5py, SciPy, Octave and gpusolve" {
    needs npz
    needs h5 h5py
    needs mat scipy
    py '
save(A=dominant(5, 5), B=random(5), Z=dominant(4000, 5, 5, dtype="c8"),
     C=random(4000, 5, 2, dtype="c8"), I=np.eye(5, dtype="f4") + np.zeros((4000, 1, 1), "f4"))'
    for x in x.{npy,npz,h5,mat}; do
        solve A.npy B.npy -o "$x"
    done
    for x in z.npy z.npz:Z z.h5:/step/Z z.mat:Z z.h5.gz:Z; do
        solve Z.npy C.npy -o $x
        solve I.npy $x -o back.npy
        cmp z.npy back.npy
    done
    py '
import h5py, scipy.io
for x, copies in [(load("x"), [np.load("x.npz")["X"], h5py.File("x.h5")["X"][()],
                               scipy.io.loadmat("x.mat")["X"][:, 0]]),
                  (load("z"), [np.load("z.npz")["Z"], h5py.File("z.h5")["step/Z"][()],
                               scipy.io.loadmat("z.mat")["Z"]])]:
    for copy in copies:
        assert copy.dtype == x.dtype and np.array_equal(copy, x)'
    octave 'load x.mat; load z.mat; H = load("x.h5").X(:); last = double(squeeze(Z(end, :, :)));
            save -text back X H last'
    py 'save(E=np.eye(5))'
    for name in X H last; do
        solve E.npy back:$name -o $name.npy
    done
    py '
assert (load("X")[:, 0] == load("x")).all() and (load("H") == load("X")).all()
assert (load("last") == load("z")[-1]).all()'
    assert [ -z "$(find . -name '.gpusolve*')" ]
}

@test "pages in give pages out, and a cube is ambiguous" {
    needs mat scipy
    py '
import scipy.io
save(A=dominant(6, 4, 4), B=random(6, 4, 2), cube=dominant(4, 4, 4))
scipy.io.savemat("s.mat", {k: load(k).transpose(1, 2, 0) for k in ("A", "B", "cube")})'
    solve s.mat:A s.mat:B -o X.mat
    py '
import scipy.io
check(load("A"), load("B"), scipy.io.loadmat("X.mat")["X"].transpose(2, 0, 1))'
    refuses "(:,:,k), as in MATLAB, or (k,:,:)" solve s.mat:cube --rhs rowsum
    py 'save(b=random(4, 4), first=load("cube").transpose(1, 2, 0))'
    solve s.mat:cube b.npy --batch-axis last -o X.npy
    py 'check_files("cube", "b")'
    solve s.mat:cube b.npy --batch-axis first -o X.npy
    py 'check_files("first", "b")'
}

@test "damage, and arrays that cannot be read, are named" {
    needs npz
    needs h5 h5py
    needs mat scipy
    py '
import h5py, scipy.io, scipy.sparse
a = dominant(60, 60)
np.savez("a.npz", A=a), np.savez("objects.npz", A=np.array([[{}]]))
scipy.sparse.save_npz("sparse.npz", scipy.sparse.csr_matrix(a))
scipy.io.savemat("a.mat", dict(A=a), do_compression=True), scipy.io.savemat("plain.mat", dict(A=a))
scipy.io.savemat("v4.mat", dict(A=a), format="4")
with h5py.File("a.h5", "w") as f:
    f.create_dataset("A", data=a, compression="gzip", chunks=a.shape)
with h5py.File("odd.h5", "w") as f:
    f.create_dataset("lzf", data=a, compression="lzf")
    f.create_dataset("huge", (10**9, 10**9), "f8", chunks=(8, 8))
    f["many"], f["scaled"] = np.ones((1,) * 17), a
    f["scaled"].attrs["scale_factor"] = 0.5
for name in "a.npz", "a.mat", "a.h5", "plain.mat", "v4.mat":
    data = bytearray(open(name, "rb").read())
    open("short." + name, "wb").write(data[:-100])
    data[len(data) // 2] ^= 1
    open("flipped." + name, "wb").write(data)
data = open("a.mat", "rb").read()
open("checksum.mat", "wb").write(data[:-1] + bytes([data[-1] ^ 1]))'
    for name in short.{a.npz,a.mat,a.h5,plain.mat,v4.mat} flipped.a.{npz,mat,h5} checksum.mat; do
        refuses "damaged" solve "$name" --rhs rowsum -o X.npy --backend cpu
    done
    refuses "Python objects" solve objects.npz --rhs rowsum
    refuses "scipy.sparse.save_npz" solve sparse.npz --rhs rowsum
    refuses "filter 32000 (lzf)" solve odd.h5:lzf --rhs rowsum
    refuses "too large" solve odd.h5:huge --rhs rowsum
    refuses "17 axes" solve odd.h5:many --rhs rowsum
    refuses "scale_factor" solve odd.h5:scaled --rhs rowsum
    assert [ ! -e X.npy ]
}

@test "an output keeps off other arrays, and a full disk leaves the older one" {
    needs npz
    needs h5 h5py
    needs mat scipy
    py '
import h5py, scipy.io
save(A=dominant(4000, 8, 8))
np.savez("old.npz", X=[1], data=[2]), scipy.io.savemat("old.mat", dict(X=1, note="text"))
with h5py.File("old.h5", "w") as f:
    f["data"] = [2]'
    for kind in npz h5 mat; do
        cp old.$kind before
        refuses "an output replaces its whole file" solve A.npy --rhs rowsum -o old.$kind:X
        cmp old.$kind before
        solve A.npy --rhs rowsum -o X.$kind:x
        cp X.$kind before
        solve A.npy --rhs rowsum -o X.$kind:x
        refuses "an output replaces its whole file" solve A.npy --rhs rowsum -o X.$kind
        run -1 bash -c "ulimit -f 100; gpusolve solve A.npy --rhs rowsum --backend cpu -o X.$kind:x"
        assert_one_message "X.$kind:x: cannot write"
        [[ $kind == npz ]] || cmp X.$kind before
    done
    for content in Octave-1-L '1 2'; do
        echo "$content" >old.mat
        refuses "so it is not replaced" solve A.npy --rhs rowsum -o old.mat
        assert_equal "$(cat old.mat)" "$content"
    done
    truncate -s 0 old.mat
    solve A.npy --rhs rowsum -o old.mat
    refuses "a MATLAB name is a letter" solve A.npy --rhs rowsum -o new.mat:2x
    refuses "names a group" solve A.npy --rhs rowsum -o new.h5:/step/
    assert_files A.npy before {old,X}.{npz,h5,mat}
}

@test "a .npy is solved without loading the other formats' libraries" {
    py 'save(A=np.eye(2))'
    LD_DEBUG=files run -0 solve A.npy --rhs rowsum
    assert_output --partial libc.so
    refute_output --regexp 'lib(hdf5|matio|zip)'
}

@test "each rank reads only its share of an HDF5 batch, or of one matrix" {
    needs h5 h5py
    require_mpi
    strace -o /dev/null true || skip "needs strace"
    py '
import h5py
save(A=dominant(20000, 8, 8), B=random(20000, 8), M=dominant(1024, 1024), b=random(1024))
with h5py.File("s.h5", "w") as f:
    f.create_dataset("A", data=load("A"), chunks=(5000, 8, 8))
    f["M"] = load("M")'
    for system in "A B.npy" "M b.npy --distribute"; do
        # shellcheck disable=SC2016,SC2086 # expanded by each rank; several words
        ranks 2 sh -c 'exec strace -f -qq -e trace=read,pread64 -P "$PWD/s.h5" \
            -o "trace.$OMPI_COMM_WORLD_RANK" "$@"' sh \
            gpusolve solve s.h5:$system -o X.npy --backend cpu
        # shellcheck disable=SC2086
        py '
import re, sys
check_files(sys.argv[1], sys.argv[2][0])
for rank in 0, 1:
    read = sum(map(int, re.findall(r"= (\d+)$", open(f"trace.{rank}").read(), re.M)))
    assert 0.4 < read / load(sys.argv[1]).nbytes < 0.6, read' $system
    done
}

@test "an HDF5 batch is solved in less than half its size of memory" {
    needs h5 h5py
    local mib=256
    [[ -z ${GPUSOLVE_TEST_FULL:-} ]] || mib=2048
    py '
import h5py, os, sys
mib, block = int(sys.argv[1]), dominant(1024, 32, 32)
with h5py.File("A.h5", "w") as f:
    a = f.create_dataset("A", (mib * 128, 32, 32), "f8")
    for first in range(0, len(a), len(block)):
        a[first : first + len(block)] = block
def peak_mib(command):
    pid = os.posix_spawnp("gpusolve", command.split(), {**os.environ, "OMP_NUM_THREADS": "2"})
    _, status, usage = os.wait4(pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1024
# The pages of the CUDA libraries count as memory too.
idle = peak_mib("gpusolve --version")
peak = peak_mib("gpusolve solve A.h5 --rhs rowsum -o X.h5 --backend cpu")
assert peak < min(idle + mib / 2, 1024), (idle, peak)
x = h5py.File("X.h5")["X"][()]
assert x.shape == (mib * 128, 32) and abs(x - 1).max() < 1e-13' $mib
}
