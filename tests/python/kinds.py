"""The kinds of array, and the systems that the tests solve."""

import importlib.util

import numpy as np
import pytest

import gpusolve

KINDS = [
    name
    for name in ["numpy", "torch", "jax", "torch-gpu", "cupy-gpu", "jax-gpu"]
    if importlib.util.find_spec(name.removesuffix("-gpu"))
]
TYPES = ["float32", "float64", "complex64", "complex128"]


class NumPy:
    has_views = True

    def put(self, array):
        return np.array(array)

    def get(self, array):
        assert isinstance(array, (np.ndarray, np.generic))
        return np.asarray(array)


class Torch:
    has_views = True

    def __init__(self, device):
        self.torch = pytest.importorskip("torch")
        self.device = device
        if device == "cuda":
            need_gpu(self.torch.cuda.is_available())

    def put(self, array):
        return self.torch.from_numpy(np.array(array)).to(self.device)

    def get(self, array):
        assert array.device.type == self.device
        return array.detach().cpu().resolve_conj().numpy()


class CuPy:
    has_views = True

    def __init__(self):
        self.cupy = pytest.importorskip("cupy")
        need_gpu(self.cupy.cuda.is_available())

    def put(self, array):
        return self.cupy.asarray(array)

    def get(self, array):
        assert isinstance(array, self.cupy.ndarray)
        return array.get()


class Jax:
    has_views = False

    def __init__(self, platform):
        self.jax = pytest.importorskip("jax")
        self.jax.config.update("jax_enable_x64", True)
        if platform == "gpu":
            need_gpu(self.jax.default_backend() == "gpu")
        self.device = self.jax.devices(platform)[0]

    def put(self, array):
        return self.jax.device_put(np.array(array), self.device)

    def get(self, array):
        assert array.devices() == {self.device}
        return np.asarray(array)


def need_gpu(is_there):
    if not is_there or not gpusolve.build_info().architectures:
        pytest.skip("needs a GPU, and a build for it")


def make_kind(name):
    library, _, gpu = name.partition("-")
    if library == "torch":
        return Torch("cuda" if gpu else "cpu")
    if library == "jax":
        return Jax(gpu or "cpu")
    return CuPy() if gpu else NumPy()


def numbers(rng, shape, dtype="float64"):
    values = rng.uniform(-1, 1, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.uniform(-1, 1, shape)
    return np.asarray(values, dtype)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def general(rng, batch, n, dtype="float64"):
    """Well-conditioned, and its rows must be exchanged."""
    a = numbers(rng, (*batch, n, n), dtype) + (2 * n**0.5 + 1) * np.eye(n, dtype=dtype)
    return np.ascontiguousarray(a[..., rng.permutation(n), :])


def definite(rng, batch, n, dtype="float64"):
    a = numbers(rng, (*batch, n, n), dtype)
    return a + adjoint(a) + (4 * n**0.5 + 2) * np.eye(n, dtype=dtype)


def hilbert(n):
    return 1 / (np.arange(n)[:, None] + np.arange(n) + 1)


def assert_same(got, expected):
    """In shape, in type and, up to rounding, in value."""
    expected = np.asarray(expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    bound = 2000 * np.finfo(got.dtype).eps * np.abs(expected).max(initial=0)
    np.testing.assert_allclose(got, expected, rtol=0, atol=bound, equal_nan=False)


def numpy_solve(a, b):
    """As NumPy 2 reads the shapes, in any release."""
    if b.ndim == 1:
        return numpy_solve(a, b[:, None])[..., 0]
    return np.linalg.solve(a, b.reshape((1,) * (a.ndim - b.ndim) + b.shape))
