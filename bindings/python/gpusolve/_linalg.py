"""The functions that follow numpy.linalg."""

from typing import Any, Literal, NamedTuple, overload

from gpusolve._call import (
    CHOLESKY,
    FACTOR,
    INVERT,
    NO_TRANSPOSE,
    SOLVE,
    Assumption,
    Backend,
    Call,
    Factoring,
    make_call,
    outputs_of,
)
from gpusolve._info import Info, LinAlgError, Status
from gpusolve._inputs import is_list_of_sides, is_list_of_systems, ready_library, unify
from gpusolve._library import NUMPY, Library, Results
from gpusolve._outcome import conclude, only

# Below this order, factoring a shared matrix for each system costs less than a second call.
_LEAST_FACTORED_ONCE = 32

_PLAIN_SOLVE = Call(SOLVE)


class SlogdetResult(NamedTuple):
    """The determinant is sign * exp(logabsdet)."""

    sign: Any
    logabsdet: Any


def _run_list(call: Call, a: Any, b: Any) -> tuple[Library, Results]:
    count = len(a)
    if b is not None and len(b) != count:
        raise ValueError(f"the list a has {count} matrices, but b has {len(b)} items")
    if count == 0:
        _, _, _, logdets, report = NUMPY.run(call, NUMPY.xp.empty((0, 0, 0)))
        return NUMPY, ([], None, None, logdets, report)
    library, arrays = unify([*a, *(b or ())])
    for i, matrix in enumerate(arrays[:count]):
        side = None if b is None else arrays[count + i].shape
        if side is not None and len(side) > 2:
            raise ValueError(f"b[{i}] has {len(side)} axes, but a list holds single systems")
        n = matrix.shape[0]
        if matrix.shape[1] != n or (side is not None and tuple(side[:1]) != (n,)):
            try:
                outputs_of(call, matrix.shape, side)
            except (ValueError, LinAlgError) as error:
                raise type(error)(f"system {i}: {error}") from None
    return library, library.run_mixed(call, arrays[:count], arrays[count:] or None)


def _stack(a: Any) -> Any:
    """With one b for all, a list of matrices is a batch, as in NumPy."""
    if len({tuple(matrix.shape) for matrix in a}) != 1:
        raise ValueError("b must be a list as long as a, unless a holds matrices of one shape")
    library, matrices = unify(list(a))
    return library.xp.stack(matrices)


def _solve_with_shared(library: Library, call: Call, a: Any, b: Any) -> tuple[Any, Info]:
    factoring = Call(FACTOR, call.method, call.triangle, backend=call.backend, keeps_factors=True)
    _, factors, pivots, _, factor_report = library.run(factoring, library.detach(a))
    x, _, _, _, report = library.run(call.on_factors(NO_TRANSPOSE), a, b, factors, pivots)
    if call.method != CHOLESKY:
        return x, Info(library, report)
    # The solves see only factors that are NaN, and not why.
    verdict = Info(library, factor_report).status
    is_indefinite = verdict == int(Status.NOT_POSITIVE_DEFINITE)
    status = library.xp.where(is_indefinite, verdict, Info(library, report).status)
    return x, Info(library, report, status=status)


def solve(
    a: Any,
    b: Any,
    *,
    assume_a: Assumption = "gen",
    lower: bool | None = None,
    full_output: bool = False,
    condition: bool = False,
    backend: Backend = "auto",
    factor_type: Factoring = "auto",
) -> Any:
    """Solves a @ x = b, and checks the answer.

    Parameters
    ----------
    a : (..., n, n) array, or a list of matrices of any sizes
    b : (n,) or (..., n, k) array, or a list as long as `a`
        The leading axes of `a` and `b` broadcast.
    assume_a : "gen" or "pos"
        "pos" uses Cholesky's method, for a Hermitian positive definite matrix.
    lower : bool, optional
        With "pos", read only the lower triangle, or if False only the upper. By default the whole
        matrix is read, and one that is not Hermitian fails.
    full_output : bool
        Return `(x, info)`. The call then neither raises for a system nor waits for the GPU.
    condition : bool
        Make `info.rcond` as good as LAPACK's for every system.
    backend : "auto", "cpu" or "cuda"
        Where host arrays are solved. "auto" sends large work to a GPU, if there is one.
    factor_type : "auto", "same" or "single"
        Whether x in double precision is refined from single-precision factors: where that pays,
        never, or always if it can be. `info.factors_used` tells which it came from.

    Returns
    -------
    x : array of the inputs' kind, or a list of them
        Each column is within 1e-6 of the exact solution, relative to its largest element. In
        single precision that is 1e-2.

    Raises
    ------
    LinAlgError
        If that could not be shown for some system. It carries `x` and `info`.
    """
    if assume_a == "gen" and backend == "auto" and factor_type == "auto" and not condition:
        call = _PLAIN_SOLVE
    else:
        call = make_call(SOLVE, assume_a, lower, condition, backend, factor_type)
    library = ready_library(a, b)
    if library is None:
        if is_list_of_systems(a):
            if is_list_of_sides(b):
                library, (x, _, _, _, report) = _run_list(call, a, b)
                return conclude(x, list, Info(library, report), full_output, is_list=True)
            a = _stack(a)
        library, (a, b) = unify([a, b])
    if a.ndim == 2 and b.ndim > 2 and a.shape[0] >= _LEAST_FACTORED_ONCE:
        x, info = _solve_with_shared(library, call, a, b)
    else:
        x, _, _, _, report = library.run(call, a, b)
        info = Info(library, report)
    return (x, info) if full_output else conclude([x], only, info, False)


def inv(
    a: Any,
    *,
    assume_a: Assumption = "gen",
    lower: bool | None = None,
    full_output: bool = False,
    condition: bool = False,
    backend: Backend = "auto",
    factor_type: Factoring = "auto",
) -> Any:
    """Inverts each matrix of `a`, and checks the answer.

    This is `solve` with the identity for `b`. The options and exceptions are the same.
    """
    call = make_call(INVERT, assume_a, lower, condition, backend, factor_type)
    library = ready_library(a, a)
    if library is None:
        if is_list_of_systems(a):
            library, (x, _, _, _, report) = _run_list(call, a, None)
            return conclude(x, list, Info(library, report), full_output, is_list=True)
        library, (a,) = unify([a])
    x, _, _, _, report = library.run(call, a)
    return conclude([x], only, Info(library, report), full_output)


def _slogdet_result(answers: list[Any]) -> SlogdetResult:
    # For one matrix, this gives NumPy's scalars.
    return SlogdetResult(answers[0][()], answers[1][()])


@overload
def slogdet(
    a: Any,
    *,
    assume_a: Assumption = ...,
    lower: bool | None = ...,
    full_output: Literal[False] = ...,
    condition: bool = ...,
    backend: Backend = ...,
) -> SlogdetResult: ...
@overload
def slogdet(
    a: Any,
    *,
    assume_a: Assumption = ...,
    lower: bool | None = ...,
    full_output: Literal[True],
    condition: bool = ...,
    backend: Backend = ...,
) -> tuple[SlogdetResult, Info]: ...
def slogdet(
    a: Any,
    *,
    assume_a: Assumption = "gen",
    lower: bool | None = None,
    full_output: bool = False,
    condition: bool = False,
    backend: Backend = "auto",
) -> Any:
    """Gives the sign of each determinant, and the logarithm of its absolute value.

    The options are those of `solve`, but for `factor_type`. A singular matrix gives (0, -inf), as
    in NumPy. Any other that does not end ok raises LinAlgError. For a list of matrices, both
    results are vectors.
    """
    call = make_call(SOLVE, assume_a, lower, condition, backend)
    if is_list_of_systems(a):
        library, (_, _, _, logdets, report) = _run_list(call, a, None)
    else:
        library, (a,) = unify([a])
        _, _, _, logdets, report = library.run(call, a)
    answers = [logdets[..., 0], logdets[..., 1].real]
    info = Info(library, report)
    return conclude(answers, _slogdet_result, info, full_output, allows_singular=True)
