"""CuPy's streams and capture."""

import numpy as np
import pytest
from kinds import assert_same, general, make_kind, numbers

import gpusolve

cupy = pytest.importorskip("cupy")

SPIN = """extern "C" __global__ void spin() {
    for (long long start = clock64(); clock64() - start < 400000000;) {}
}"""


@pytest.fixture(params=["cupy-gpu"])
def gpu(request):
    return make_kind(request.param)


@pytest.mark.parametrize("is_per_thread", [False, True])
@pytest.mark.parametrize("n", [8, 200])
def test_a_call_is_ordered_on_the_current_stream_and_does_not_wait(gpu, n, is_per_thread):
    rng = np.random.default_rng(1)
    a, b = general(rng, (3,), n), numbers(rng, (3, n, 2))
    ready, late, side = gpu.put(a), gpu.put(a), gpu.put(b)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream.ptds if is_per_thread else cupy.cuda.Stream(non_blocking=True) as stream:
        # The first round allocates, and loads kernels.
        for _ in range(2):
            late.fill(0)
            cupy.RawKernel(SPIN, "spin")((1,), (1,), ())
            late[...] = ready
            x, info = gpusolve.solve(late, side, full_output=True)
            status, is_busy = info.status, not stream.done
            assert_same(gpu.get(x), np.linalg.solve(a, b))
        assert is_busy and status.tolist() == [0, 0, 0]


def test_capture(gpu):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        a = gpu.put(np.zeros((2, 3, 3)))
        pool = cupy.cuda.MemoryPool()
        with cupy.cuda.using_allocator(pool.malloc):
            stream.begin_capture()
            x = gpusolve.inv(a)
            graph = stream.end_capture()
        a[0] = gpu.put(2 * np.eye(3))
        later = [cupy.full(18, 7.0) for _ in range(8)]
        graph.launch()
        assert all((array == 7).all() for array in later)
        assert_same(gpu.get(x)[0], np.eye(3) / 2)
        assert np.isnan(gpu.get(x)[1]).all()
