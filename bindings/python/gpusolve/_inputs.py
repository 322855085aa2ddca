"""Brings the arguments of a call to one array library and one number type."""

import sys
from numbers import Number
from typing import Any

import numpy as np

from gpusolve._library import NUMPY, TYPE_NAMES, Library

_by_type: dict[type, Library] = {np.ndarray: NUMPY}


def _is_instance(value: Any, module: str, name: str) -> bool:
    """A library that the program has not imported cannot have made the value."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def library_of(value: Any) -> Library:
    """NumPy for whatever belongs to no other library."""
    library: Library
    if _is_instance(value, "torch", "Tensor"):
        from gpusolve._torch import TORCH as library
    elif _is_instance(value, "cupy", "ndarray"):
        from gpusolve._cupy import CUPY as library
    elif _is_instance(value, "jax", "Array"):
        from gpusolve._jax import JAX as library
    else:
        return NUMPY
    if not library.is_compiling():
        _by_type[type(value)] = library
    return library


def is_integer(type_name: str) -> bool:
    return type_name.startswith(("int", "uint"))


def _common_type(names: list[str]) -> str:
    """As in numpy.linalg: integers count as double, and only singles alone give a single."""
    for name in names:
        if name not in TYPE_NAMES and name != "bool" and not is_integer(name):
            raise TypeError(f"arrays of {name} cannot be solved; convert to float32 or float64")
    is_single = all(name in ("float32", "complex64") for name in names)
    is_complex = any(name.startswith("complex") for name in names)
    return TYPE_NAMES[2 * is_complex + (not is_single)]


def unify(values: list[Any]) -> tuple[Library, list[Any]]:
    """NumPy arrays and lists of numbers join the other library, if there is one."""
    library, like = NUMPY, None
    for value in values:
        found = _by_type.get(type(value)) or library_of(value)
        if library is NUMPY:
            library, like = found, value
        elif found is not NUMPY and found is not library:
            raise TypeError(f"one call cannot take both {library.name} and {found.name} arrays")
    arrays = [library.adopt(value, like) for value in values]
    first = arrays[0].dtype
    if first in library.solver_types and all(array.dtype == first for array in arrays):
        return library, arrays
    common = _common_type([library.type_name(array) for array in arrays])
    return library, [library.astype(array, common) for array in arrays]


def ready_library(a: Any, b: Any) -> Library | None:
    """The library of two arrays that need no `unify`, found quickly."""
    library = _by_type.get(type(a))
    if library and type(b) is type(a):
        dtype = a.dtype
        if dtype is b.dtype and dtype in library.solver_types:
            return library
    return None


def is_list_of_systems(a: Any) -> bool:
    """Nested lists of numbers, and lists of rows, are one array."""
    return isinstance(a, (list, tuple)) and all(getattr(item, "ndim", 0) == 2 for item in a)


def is_list_of_sides(b: Any) -> bool:
    """A list of numbers is one vector."""
    return isinstance(b, (list, tuple)) and not (b and isinstance(b[0], Number))
