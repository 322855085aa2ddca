"""NumPy as the independent reference for the command's answers."""

from fractions import Fraction
from typing import Any

import numpy as np

rng = np.random.default_rng(7)


def random(*shape: int, dtype: str = "f8") -> Any:
    values: Any = rng.uniform(-1, 1, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.uniform(-1, 1, shape)
    return values.astype(dtype)


def dominant(*shape: int, dtype: str = "f8") -> Any:
    """Random and well conditioned, so that every status is known to be ok."""
    n = shape[-1]
    return (random(*shape, dtype=dtype) + 2 * n * np.eye(n)).astype(dtype)


def definite(*shape: int, dtype: str = "f8") -> Any:
    """Hermitian to the bit, positive definite and well conditioned."""
    a = dominant(*shape, dtype=dtype)
    return a + a.conj().swapaxes(-1, -2)


def close(found: Any, expected: Any) -> None:
    """Asserts NumPy's shape and type, and its values but for the rounding of a tame problem."""
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype), (found, expected)
    size = abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(found, expected, 0, 200 * np.finfo(found.dtype).eps * size)


def slogdet(a: Any) -> Any:
    return np.stack(np.linalg.slogdet(a), -1).astype(a.dtype)


def save(**arrays: Any) -> None:
    for name, array in arrays.items():
        np.save(f"{name}.npy", array)


def load(name: str) -> Any:
    return np.load(f"{name}.npy")


def load_coordinates(path: str) -> Any:
    """A general or symmetric Matrix Market file of coordinates."""
    with open(path, encoding="utf-8") as file:
        *_, field, symmetry = file.readline().split()
        size, *entries = (line.split() for line in file if line.strip() and line[0] != "%")
    a = np.zeros((int(size[0]), int(size[1])), complex if field == "complex" else float)
    for i, j, *parts in entries:
        value = complex(*map(float, parts)) if parts else 1
        a[int(i) - 1, int(j) - 1] = value if field == "complex" else value.real
    return a + np.tril(a, -1).T if symmetry == "symmetric" else a


def backward_error(a: Any, b: Any, x: Any) -> Any:
    wide = np.clongdouble if x.dtype.kind == "c" else np.longdouble
    a, b, x = (array.astype(wide) for array in (a, b, x))
    if b.ndim < a.ndim:
        b, x = b[..., None], x[..., None]
    size = abs(a).sum(-1, keepdims=True) * abs(x).max(-2, keepdims=True) + abs(b)
    return (abs(b - a @ x) / np.where(size == 0, 1, size)).max()


def true_error(a: Any, b: Any, x: Any) -> Any:
    """The relative error of one vector, from its exact residual. Quick only for a sparse A."""
    if x.dtype.kind == "c":
        wide = np.block([[a.real, -a.imag], [a.imag, a.real]])
        return true_error(wide, np.r_[b.real, b.imag], np.r_[x.real, x.imag])
    residual = [Fraction(value) for value in b]
    for i, j in zip(*np.nonzero(a), strict=True):
        residual[i] -= Fraction(a[i, j]) * Fraction(x[j])
    sizes = abs(a).sum(1)
    error = np.linalg.solve(a / sizes[:, None], np.array(residual, float) / sizes)
    return abs(error).max() / abs(x + error).max()


def check(a: Any, b: Any, x: Any) -> None:
    """Asserts that x has b's shape and a backward error within the documented bound."""
    assert x.shape == b.shape, (x.shape, b.shape)
    n = a.shape[-1]
    bound = min(16 * n, 64 * n**0.5) * np.finfo(x.dtype).eps
    error = backward_error(a, b, x)
    assert error <= bound, (error, bound)


def check_files(a: str = "A", b: str = "B", x: str = "X") -> None:
    check(load(a), load(b), load(x))
