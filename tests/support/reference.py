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


def check(a: Any, b: Any, x: Any) -> None:
    """Asserts that x has b's shape and a backward error within the documented bound."""
    assert x.shape == b.shape, (x.shape, b.shape)
    n = a.shape[-1]
    bound = min(16 * n, 64 * n**0.5) * np.finfo(x.dtype).eps
    wide = np.clongdouble if x.dtype.kind == "c" else np.longdouble
    a, b, x = (array.astype(wide) for array in (a, b, x))
    if b.ndim < a.ndim:
        b, x = b[..., None], x[..., None]
    norm = abs(a).sum(-1).max(-1)[..., None]
    error = abs(b - a @ x).max(-2) / (norm * abs(x).max(-2) + abs(b).max(-2))
    assert error.max() <= bound, (error.max(), bound)


def check_files(a: str = "A", b: str = "B", x: str = "X") -> None:
    check(load(a), load(b), load(x))
