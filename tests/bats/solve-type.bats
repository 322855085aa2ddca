#!/usr/bin/env bats
# Conversions by --type.

load ../support/common
load ../support/command

@test "--type converts, but never drops imaginary parts" {
    py 'save(A=dominant(6, 6), B=random(6), C=random(6, dtype="c16"))'
    gpusolve solve A.npy B.npy -o X.npy --type f32
    gpusolve solve A.npy B.npy -o Y.npy --type c128
    py 'check_files(); check_files(x="Y"); assert (load("X").dtype, load("Y").dtype) == ("f4", "c16")'
    refuses "C.npy: the data is complex" solve A.npy C.npy --type f64
}

@test "--type may not lose a whole row of A or column of B, to zero or to subnormals" {
    py '
a, b = dominant(5, 5), random(5, 3)
row, column = a.copy(), b * (1 + 1j)
row[3] *= 1e-42
column[:, 1] = 1e-46j
save(A=a, B=b, row=row, fortran=np.asfortranarray(row), column=column, tiny=1e-30 * np.eye(5),
     b=np.full(5, 1e-46), flat=np.full((1, 5), 1e-46))
np.savetxt("row.txt", row)
with open("row.mtx", "w") as file:
    print("%%MatrixMarket matrix array real general\n5 5", *row.T.ravel(), sep="\n", file=file)'
    gzip --keep row.npy b.npy
    local name
    for name in b.npy b.npy.gz flat.npy; do
        refuses "$name: --type f32 would lose column 1 of B: its largest entry is 1.0e-46" \
            solve tiny.npy $name --type f32 -o X.npy
    done
    for name in row.npy fortran.npy row.npy.gz row.txt row.mtx; do
        refuses "$name: --type f32 would lose row 4 of A: " solve $name B.npy --type f32 -o X.npy
    done
    refuses "--type c64 would lose row 4 of A: " solve <(cat row.npy) --rhs rowsum --type c64
    refuses "--type c64 would lose column 2 of B: " solve A.npy column.npy --type c64 -o X.npy
    assert [ ! -e X.npy ]
    gpusolve solve tiny.npy b.npy -o X.npy
    py 'assert np.allclose(load("X") / 1e-16, 1)'
}

@test "--type keeps true zeros and lone tiny entries, and names a lost member of a batch" {
    py '
a, b = dominant(30000, 6, 6), random(30000, 6, 2)
a[::7, 2, 3], b[::5, 1], b[::3, :, 1] = 1e-60, 1e-60, 0
save(A=a, B=b, A32=a.astype("f4"), B32=b.astype("f4"))
a[29000, 5] *= 1e-50
b[17001, :, 0] *= 1e-50
save(C=a, D=b)'
    gzip -1 --keep {A,B,C,D}.npy
    gpusolve solve A32.npy B32.npy -o expected.npy
    local z
    for z in npy npy.gz; do
        gpusolve solve A.$z B.$z -o X.npy --type f32
        cmp X.npy expected.npy
        refuses "row 6 of A in the system at index 29000" solve C.$z B.$z -o Y.npy --type f32
        refuses "column 1 of B in the system at index 17001" solve A.$z D.$z -o Y.npy --type f32
    done
    assert [ ! -e Y.npy ]
}
