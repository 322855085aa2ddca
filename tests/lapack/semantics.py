"""Usage: semantics.py DROP_IN CASE. Gives the drop-in and OpenBLAS the same calls, and compares.

The drop-in's report, on standard error, tells who did the work.
"""

import ctypes
import itertools
import os
import resource
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

OURS, THEIRS = ctypes.CDLL(sys.argv[1]), ctypes.CDLL("libopenblas.so.0")
TYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
SIZES = [int(n) for n in os.environ.get("GPUSOLVE_TEST_SIZES", "1 2 7 33 130").split()]
IS_ON_CPU = os.environ.get("GPUSOLVE_LAPACK_BACKEND") == "cpu"
PADDING = 3
rng = np.random.default_rng(19)


def random(letter, *shape):
    values = rng.standard_normal(shape)
    if letter in "cz":
        values = values + 1j * rng.standard_normal(shape)
    return values.astype(TYPES[letter])


def definite(letter, n):
    a = random(letter, n, n)
    return a + a.conj().T + np.eye(n, dtype=a.dtype) * (8 * n**0.5)


def with_clear_pivots(letter, n):
    """Rounding cannot change LAPACK's pivots, but balancing the rows would."""
    lower = np.tril(random(letter, n, n), -1) / (4 * n**0.5) + np.eye(n)
    upper = np.triu(random(letter, n, n), 1) / (4 * n**0.5) + np.eye(n)
    lower[2:, :2] = 0
    a = lower @ upper
    if n > 1:
        a[:2, :2] = [[1, 128], [0.5, 1]]
    return a[rng.permutation(n)].astype(TYPES[letter])


def padded(matrix):
    whole = np.full((matrix.shape[0] + PADDING, matrix.shape[1]), 77, matrix.dtype, order="F")
    whole[:-PADDING] = matrix
    return whole


def call(library, name, a, b=None, pivots=None, letter=None):
    """Returns INFO, the pivots, A and B, each with its padding."""
    rows, n = a.shape
    a, b = padded(a), padded(a[:, :0] if b is None else b)
    pivots = np.full(n + PADDING, -7, np.int32) if pivots is None else pivots.copy()
    info = np.array([-77, -77], np.int32)
    ld, nrhs = rows + PADDING, b.shape[1]
    arguments = {
        "gesv": [n, nrhs, a, ld, pivots, b, ld],
        "getrf": [rows, n, a, ld, pivots],
        "getrs": [letter, n, nrhs, a, ld, pivots, b, ld],
        "posv": [letter, n, nrhs, a, ld, b, ld],
        "potrf": [letter, n, a, ld],
        "potrs": [letter, n, nrhs, a, ld, b, ld],
    }[name[1:]]
    getattr(library, name + "_")(*map(by_reference, [*arguments, info]), ctypes.c_size_t(1))
    return info, pivots, a, b


def by_reference(value):
    if isinstance(value, int):
        return ctypes.byref(ctypes.c_int(value))
    return value.encode() if isinstance(value, str) else ctypes.c_void_p(value.ctypes.data)


def compare(name, *arguments, exactly=False, **keywords):
    ours, theirs = (call(library, name, *arguments, **keywords) for library in (OURS, THEIRS))
    what = f"{name} {keywords.get('letter')} of size {arguments[0].shape}"
    for one, other in zip(ours, theirs, strict=True):
        if exactly or one.dtype == np.int32:
            np.testing.assert_array_equal(one, other, what)
        elif one.size:
            np.testing.assert_array_equal(one[-PADDING:], 77, what)
            bound = 200 * np.finfo(one.dtype).eps * np.nanmax(abs(other[:-PADDING]))
            np.testing.assert_allclose(one, other, rtol=0, atol=bound, err_msg=what)
    info, pivots, a, _ = theirs
    return info[0], pivots, a[:-PADDING]


def case_lu():
    for t, n in itertools.product(TYPES, SIZES):
        a = with_clear_pivots(t, n)
        assert compare(t + "gesv", a, random(t, n, 1))[0] == 0
        compare(t + "gesv", a, random(t, n, 5))
        _, pivots, factors = compare(t + "getrf", a)
        for letter, nrhs in ("N", 1), ("t", 1), ("C", 3):
            compare(t + "getrs", factors, random(t, n, nrhs), pivots, letter=letter)


def case_ties():
    for t, n in itertools.product(TYPES, SIZES):
        a = np.tril(rng.choice([-1, 1], (n, n))).astype(TYPES[t])
        assert list(compare(t + "getrf", a)[1][:n]) == list(range(1, n + 1))


def case_cholesky():
    for t, n, letter in itertools.product(TYPES, SIZES, "Lu"):
        a = definite(t, n)
        a[np.triu_indices(n, 1) if letter == "L" else np.tril_indices(n, -1)] = np.nan
        if t in "cz":
            a[np.diag_indices(n)] += 5j
        assert compare(t + "posv", a, random(t, n, 2), letter=letter)[0] == 0
        factor = compare(t + "potrf", a, letter=letter)[2]
        compare(t + "potrs", factor, random(t, n, 1), letter=letter)


def case_failures():
    for t, n in itertools.product(TYPES, [n for n in SIZES if n > 2]):
        a, b, k = with_clear_pivots(t, n), random(t, n, 2), n // 2
        singular, indefinite = a.copy(), definite(t, n)
        singular[:, k] = 0
        indefinite[k, k] = -1
        assert compare(t + "gesv", singular, b, exactly=True)[0] == k + 1
        _, pivots, factors = compare(t + "getrf", singular, exactly=True)
        compare(t + "getrs", factors, b, pivots, letter="N", exactly=True)
        assert compare(t + "posv", indefinite, b, letter="L", exactly=True)[0] == k + 1
        assert compare(t + "potrf", indefinite, letter="U", exactly=True)[0] == k + 1
        for poison in np.nan, np.inf:
            bad_a, bad_b = definite(t, n), b.copy()
            bad_a[-1, k] = bad_b[k, 1] = poison
            compare(t + "gesv", bad_a, b, exactly=True)
            compare(t + "gesv", a, bad_b, exactly=True)
            compare(t + "posv", bad_a, b, letter="L", exactly=True)
            compare(t + "potrs", bad_a, b, letter="L", exactly=True)


def case_unusual():
    a, b = definite("z", 9), random("z", 9, 2)
    compare("zgetrf", a[:, :5], exactly=True)
    compare("zgesv", a, b[:, :0], exactly=True)
    compare("zgetrs", a, b, np.ones(9, np.int32), letter="N", exactly=True)
    compare("zpotrs", a + 1j * np.eye(9), b, letter="U", exactly=True)


def case_thresholds():
    for n, nrhs in (999, 32), (1000, 31), (1000, 32):
        _, pivots, factors = compare("dgetrf", with_clear_pivots("d", n))
        compare("dgetrs", factors, random("d", n, nrhs), pivots, letter="N")


def solves(a):
    x = call(OURS, "dgesv", a, a[:, :1])[3][:-PADDING, 0]
    np.testing.assert_allclose(x, np.arange(len(a)) == 0, atol=1e-12)


def case_threads():
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(solves, [definite("d", 20 + i) for i in range(64)]))


def in_child(a):
    if os.fork() == 0:
        solves(a)
        ctypes.CDLL(None).exit(0)
    assert os.wait()[1] == 0


def case_fork():
    a, done = definite("d", 60), threading.Event()
    in_child(a)
    solves(a)

    def keep_busy():
        # The CPU back end works in OpenBLAS, which cannot itself be forked in mid-call.
        while not done.is_set():
            call(OURS, "dgesv", *[a[:0, :0] if IS_ON_CPU else a] * 2)

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        try:
            for _ in range(10):
                in_child(a)
        finally:
            done.set()
        busy.result()


def case_fork_in_mid_call():
    """For the stand-in of libgpusolve, which stalls after it has written to descriptor 9."""
    a, (reader, writer) = definite("d", 9), os.pipe()
    os.dup2(writer, 9)
    threading.Thread(target=solves, args=[a], daemon=True).start()
    os.read(reader, 1)
    in_child(a)


def use_up_memory():
    """Returns a function that gives it back."""
    if IS_ON_CPU:
        limits = resource.getrlimit(resource.RLIMIT_AS)
        with open("/proc/self/statm") as figures:
            used = int(figures.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (24 << 20), limits[1]))
        return lambda: resource.setrlimit(resource.RLIMIT_AS, limits)
    cuda, context, held = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), []
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    for size in 1 << 33, 1 << 28, 1 << 23:
        while not cuda.cuMemAlloc_v2(ctypes.byref(new := ctypes.c_void_p()), ctypes.c_size_t(size)):
            held.append(new)
    return lambda: [cuda.cuMemFree_v2(memory) for memory in held]


def case_full():
    n = 2100
    solves(definite("d", 200))
    a, pivots, info = np.eye(n, order="F"), np.zeros(n, np.int32), np.ones(1, np.int32)
    a[0, 0], a[1, 0] = 1, 2
    give_back = use_up_memory()
    OURS.dgetrf_(*map(by_reference, [n, n, a, n, pivots, info]))
    give_back()
    assert (info[0], pivots[0], a[1, 0]) == (0, 2, 0.5)
    solves(definite("d", 300))


globals()["case_" + sys.argv[2]]()
