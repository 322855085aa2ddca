"""The functions that follow scipy.linalg."""

from typing import Any

import numpy as np

from gpusolve._call import FACTOR, NO_TRANSPOSE, Backend, Call, make_call
from gpusolve._info import Info
from gpusolve._inputs import is_integer, library_of, unify
from gpusolve._library import NUMPY
from gpusolve._outcome import conclude, only


class Factors(tuple[Any, Any]):
    """SciPy's pair, (lu, piv) or (c, lower). `a` is a copy of the matrix, for checking solves."""

    a: Any = None


def with_matrix(first: Any, second: Any, a: Any) -> Factors:
    factors = Factors((first, second))
    factors.a = a
    return factors


def _factor(call: Call, a: Any, lower: bool, full_output: bool) -> Any:
    library, (a,) = unify([a])
    _, factors, pivots, _, report = library.run(call, a)
    second = lower if pivots is None else pivots - 1
    copy = library.copy(a)

    def present(answers: list[Any]) -> Factors:
        return with_matrix(answers[0], second, copy)

    return conclude([factors], present, Info(library, report), full_output)


def _solve(call: Call, pair: Any, pivots: Any, b: Any, a: Any, full_output: bool) -> Any:
    if a is None and isinstance(pair, Factors):
        a = pair.a
    library, (factors, b, *given) = unify([pair[0], b] + ([] if a is None else [a]))
    if pivots is not None:
        if library_of(pivots) not in (NUMPY, library):
            raise TypeError(f"piv must be a {library.name} array, as lu is")
        pivots = library.adopt(pivots, factors)
        name = library.type_name(pivots)
        if not is_integer(name):
            raise TypeError(f"piv holds {name}, not integers")
        if name != "int32":
            # A pivot that is out of range must not wrap into it.
            pivots = library.astype(pivots, "int64").clip(-1, 2**30)
        pivots = library.astype(pivots, "int32") + 1
    x, _, _, _, report = library.run(call, given[0] if given else None, b, factors, pivots)
    return conclude([x], only, Info(library, report), full_output)


def lu_factor(
    a: Any,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    full_output: bool = False,
    condition: bool = False,
    backend: Backend = "auto",
) -> Any:
    """Factors each square matrix of `a` by LU with partial pivoting.

    Returns `Factors`: SciPy's pair `(lu, piv)`, whose pivots count from 0. A matrix that is
    singular to working precision raises LinAlgError. `overwrite_a` and `check_finite` have no
    effect, and the other options are those of `solve`.
    """
    return _factor(make_call(FACTOR, "gen", None, condition, backend), a, False, full_output)


def lu_solve(
    lu_and_piv: tuple[Any, Any],
    b: Any,
    trans: int = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
    *,
    a: Any = None,
    full_output: bool = False,
    condition: bool = False,
    backend: Backend = "auto",
) -> Any:
    """Solves a @ x = b from the factors that `lu_factor` or SciPy's gave.

    With `trans` 1 it solves with the transpose of the matrix, and with 2 its conjugate transpose.
    The checks need the matrix. `Factors` holds it; with a plain pair, pass it as `a`, or the
    systems end unchecked. `overwrite_b` and `check_finite` have no effect, and the other options
    are those of `solve`.
    """
    if trans not in (0, 1, 2):
        raise ValueError(f"trans is {trans!r}, not 0, 1 or 2")
    _, pivots = lu_and_piv
    if pivots is None:
        raise TypeError("piv is None")
    call = make_call(FACTOR, "gen", None, condition, backend).on_factors(int(trans))
    return _solve(call, lu_and_piv, pivots, b, a, full_output)


def cho_factor(
    a: Any,
    lower: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    full_output: bool = False,
    condition: bool = False,
    backend: Backend = "auto",
) -> Any:
    """Factors each Hermitian positive definite matrix of `a` by Cholesky's method.

    It reads only the upper triangle, or with `lower` the lower. Returns `Factors`: SciPy's pair
    `(c, lower)`, where `c` has the factor in that triangle and zeros in the other. The options
    are those of `lu_factor`.
    """
    call = make_call(FACTOR, "pos", bool(lower), condition, backend)
    return _factor(call, a, bool(lower), full_output)


def cho_solve(
    c_and_lower: tuple[Any, Any],
    b: Any,
    overwrite_b: bool = False,
    check_finite: bool = True,
    *,
    a: Any = None,
    full_output: bool = False,
    condition: bool = False,
    backend: Backend = "auto",
) -> Any:
    """Solves a @ x = b from the factor that `cho_factor` or SciPy's gave.

    The options are those of `lu_solve`. Of `a`, it reads the triangle that the factor is in.
    """
    _, lower = c_and_lower
    if not isinstance(lower, bool):
        # SciPy gives a flag for each matrix of a batch.
        flags = np.asarray(lower, dtype=bool)
        if flags.any() and not flags.all():
            raise ValueError("the factors of a batch must all be lower or all be upper")
        lower = bool(flags.any())
    call = make_call(FACTOR, "pos", lower, condition, backend).on_factors(NO_TRANSPOSE)
    return _solve(call, c_and_lower, None, b, a, full_output)
