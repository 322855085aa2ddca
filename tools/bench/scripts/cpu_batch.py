#!/usr/bin/env python3
"""Time the call with no flags on the CPU beside numpy.linalg.solve, on the same arrays."""

import argparse
import ctypes
import os
import statistics
import time
from collections.abc import Callable
from functools import partial

# The peer's small solves gain nothing from threads, and idle ones would take a core from us.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

TYPES = {"f32": np.float32, "f64": np.float64, "c64": np.complex64, "c128": np.complex128}
BACKEND_CPU, ROW_MAJOR = 1, 1
RESULT = np.dtype([("status", "i4"), ("refinements", "i4"), ("measures", "f8", 2)])


def sized(*fields: int) -> "ctypes.Array[ctypes.c_int64]":
    """A struct of gpusolve.h as 64-bit words."""
    return (ctypes.c_int64 * (len(fields) + 1))(8 * (len(fields) + 1), *fields)


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def time_size(library: ctypes.CDLL, n: int, options: argparse.Namespace) -> None:
    count, dtype = options.elements // n**2, np.dtype(TYPES[options.type])
    random = np.random.default_rng(1)
    parts = random.uniform(-1, 1, (2, count, n, n + 1))
    both = parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0]
    a, b = both[..., :n].astype(dtype), both[..., n:].astype(dtype)
    x, results = np.empty_like(b), np.empty(count, RESULT)
    arrays = [word for array in (a, b, x) for word in (array.ctypes.data, 0, 0)]
    no_factors = (0, 0, 0, 0)
    batch = sized(list(TYPES).index(options.type) + 1, n, 1, count, *arrays, *no_factors)

    def solve(context: ctypes.c_void_p) -> None:
        how = sized(ROW_MAJOR << 32)
        if library.gpusolve_solve_batch(context, batch, ctypes.c_void_p(results.ctypes.data), how):
            raise SystemExit(library.gpusolve_last_message().decode())

    calls: list[Callable[[], object]] = [partial(np.linalg.solve, a, b)]
    contexts = [ctypes.c_void_p() for _ in options.threads]
    for context, threads in zip(contexts, options.threads, strict=True):
        if library.gpusolve_create(ctypes.byref(context), sized(BACKEND_CPU, threads << 32)):
            raise SystemExit(library.gpusolve_last_message().decode())
        calls.append(partial(solve, context))
    rounds = [[seconds(call) for call in calls] for _ in range(options.repeats + 1)]
    for context in contexts:
        library.gpusolve_destroy(context)

    columns = zip(*rounds[1:], strict=True)
    times = (f"{statistics.median(column) * 1e3:10.1f}" for column in columns)
    peer = np.linalg.solve(a, b)
    difference = (abs(x - peer).max(1) / abs(peer).max(1))[results["status"] == 0]
    print(f"{n:3} {count:9}", *times, f"{count - len(difference):7} {difference.max():10.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", default="libgpusolve.so")
    parser.add_argument("--sizes", type=int, nargs="+", default=[2, 4, 16, 64])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--type", choices=TYPES, default="f64")
    parser.add_argument("--elements", type=int, default=2**23, help="of A, in each batch")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    library = ctypes.CDLL(options.library)
    library.gpusolve_last_message.restype = ctypes.c_char_p

    print(f"Medians in ms. NumPy is {np.__version__}, and the difference is from its x.")
    ours = (f"{f'threads {threads}':>10}" for threads in options.threads)
    print(f"{'n':>3} {'systems':>9} {'NumPy':>10}", *ours, f"{'not ok':>7} {'difference':>10}")
    for n in options.sizes:
        time_size(library, n, options)


if __name__ == "__main__":
    main()
