"""Threads, fork, memory, and the package as it is installed."""

import concurrent.futures
import inspect
import pathlib
import subprocess
import sys
import threading
import time
import tracemalloc
import warnings

import numpy as np
import pytest
from kinds import assert_same, general, numbers

import gpusolve


def run_python(program):
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)


def test_threads_get_their_own_answers(kind):
    def work(seed):
        rng = np.random.default_rng(seed)
        solved = []
        for n in (3, 20, 150) * 3:
            a, b = general(rng, (4,), n), numbers(rng, (4, n, 2))
            solved.append((a, b, kind.get(gpusolve.solve(kind.put(a), kind.put(b)))))
            if seed == 0:
                gpusolve.release_memory()
        return solved

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(work, range(4)))
    # NumPy's own threads are very slow on many cores if several callers share them.
    for solved in answers:
        for a, b, x in solved:
            assert_same(x, np.linalg.solve(a, b))


def test_other_threads_run_during_a_solve():
    a = general(np.random.default_rng(1), (), 600)
    ticks, is_done = [], threading.Event()

    def tick():
        while not is_done.wait(0.0001):
            ticks.append(time.monotonic())

    interval = sys.getswitchinterval()
    # Python itself then never takes the GIL from this thread.
    sys.setswitchinterval(100)
    thread = threading.Thread(target=tick)
    try:
        thread.start()
        gpusolve.inv(a, backend="cpu")
        before = len(ticks)
        for _ in range(5):
            gpusolve.inv(a, backend="cpu")
        assert len(ticks) > before
    finally:
        is_done.set()
        thread.join()
        sys.setswitchinterval(interval)


def test_a_child_solves_after_fork():
    run_python("""if True:
        import os, warnings, numpy as np, gpusolve
        warnings.simplefilter("ignore")
        def works(): return (gpusolve.solve(2 * np.eye(1100), np.ones(1100)) == 0.5).all()
        assert works()
        if os.fork() == 0:
            os._exit(not works())
        assert os.wait()[1] == 0 and works()
    """)


def test_it_imports_only_numpy():
    run_python("""if True:
        import sys, gpusolve
        gpusolve.solve([[1]], [1])
        assert not {"torch", "cupy", "jax", "scipy"} & set(sys.modules)
    """)


def test_host_arrays_are_not_copied_or_leaked():
    a = np.tile(np.eye(50), (40, 1, 2, 2))[..., :50, :50]
    b = np.ones((5, 50, 1))
    references = sys.getrefcount(a)
    tracemalloc.start()
    for given in (a, a.swapaxes(-1, -2), a[::-1]) * 5:
        gpusolve.solve(given, b)
    held, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert most < a.nbytes / 4 and held < 10000
    assert sys.getrefcount(a) == references


def test_host_arrays_on_a_gpu():
    rng = np.random.default_rng(2)
    a, b = general(rng, (3, 1), 70), numbers(rng, (2, 70, 2))
    try:
        x = gpusolve.solve(a, b, backend="cuda")
    except RuntimeError as error:
        assert "without CUDA" in str(error) or "no usable GPU" in str(error)
        pytest.skip("needs a GPU, and a build for it")
    assert_same(x, np.linalg.solve(a, b[None]))
    assert_same(gpusolve.inv([a[0, 0], a[1, 0].T], backend="cuda")[1], np.linalg.inv(a[1, 0].T))


def test_large_host_arrays_are_solved_without_a_warning():
    a = general(np.random.default_rng(3), (), 1100)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_same(gpusolve.solve(a, a[:, 7]), np.eye(1100)[7])


def test_the_cpu_stands_in_for_an_allocated_gpu_that_cannot_be_used():
    build = gpusolve.build_info()
    if not build.architectures or not build.has_cpu:
        pytest.skip("needs a build with both back ends")
    run_python("""if True:
        import os
        os.environ.update(CUDA_VISIBLE_DEVICES="", SLURM_JOB_GPUS="0")
        import numpy as np, pytest, gpusolve
        with pytest.warns(RuntimeWarning, match="using the CPU: Slurm gave this job GPUs"):
            assert (gpusolve.solve(2 * np.eye(1100), np.ones(1100)) == 0.5).all()
        with pytest.raises(RuntimeError, match="backend='cpu'"):
            gpusolve.inv([[1]], backend="cuda")
    """)


def test_the_package_is_described():
    assert (pathlib.Path(gpusolve.__file__).parent / "py.typed").exists()
    assert gpusolve.__version__ == gpusolve.build_info().version != ""
    for name in gpusolve.__all__:
        member = getattr(gpusolve, name)
        assert member.__doc__
        if inspect.isfunction(member):
            assert {*inspect.signature(member).parameters, "return"} == {*member.__annotations__}
