"""NumPy as the independent reference for the command's answers."""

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
    norm = abs(a).sum(-1).max(-1)[..., None]
    return (abs(b - a @ x).max(-2) / (norm * abs(x).max(-2) + abs(b).max(-2))).max()


def check(a: Any, b: Any, x: Any) -> None:
    """Asserts that x has b's shape and a backward error within the documented bound."""
    assert x.shape == b.shape, (x.shape, b.shape)
    n = a.shape[-1]
    bound = min(16 * n, 64 * n**0.5) * np.finfo(x.dtype).eps
    error = backward_error(a, b, x)
    assert error <= bound, (error, bound)


def check_files(a: str = "A", b: str = "B", x: str = "X") -> None:
    check(load(a), load(b), load(x))
