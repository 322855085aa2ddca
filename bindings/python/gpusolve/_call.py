"""What a call asks of the library, and the shapes of what it gets. The numbers are gpusolve.h's."""

import functools
from collections.abc import Sequence
from typing import Literal, NamedTuple

from gpusolve._info import REPORT_WORDS, LinAlgError

SOLVE, FACTOR, SOLVE_FACTORED, INVERT = range(4)
LU, CHOLESKY = range(2)
WHOLE, LOWER, UPPER = range(3)
NO_TRANSPOSE, TRANSPOSE, CONJUGATE_TRANSPOSE = range(3)
CONDITION = 64

Assumption = Literal["gen", "general", "pos", "positive definite"]
Backend = Literal["auto", "cpu", "cuda"]
Factoring = Literal["auto", "same", "single"]
Shape = tuple[int, ...]

_METHODS = {"gen": LU, "general": LU, "pos": CHOLESKY, "positive definite": CHOLESKY}
_BACKENDS = {"auto": 0, "cpu": 1, "cuda": 2}
_FACTOR_TYPES = {"auto": 0, "same": 1, "single": 2}


class Call(NamedTuple):
    """A solve without b gives log-determinants."""

    task: int
    method: int = LU
    triangle: int = WHOLE
    transpose: int = NO_TRANSPOSE
    flags: int = 0
    backend: int = 0
    factor_type: int = 0
    keeps_factors: int = 0

    def on_factors(self, transpose: int) -> "Call":
        """A solve from the factors that this call made or used."""
        turned = transpose if self.method == LU else NO_TRANSPOSE
        return Call(SOLVE_FACTORED, self.method, self.triangle, turned, self.flags, self.backend)


def make_call(
    task: int,
    assume_a: str,
    lower: bool | None,
    condition: bool,
    backend: str,
    factor_type: str = "auto",
) -> Call:
    if assume_a not in _METHODS:
        raise ValueError(f"assume_a is {assume_a!r}, not 'gen' or 'pos'")
    if backend not in _BACKENDS:
        raise ValueError(f"backend is {backend!r}, not 'auto', 'cpu' or 'cuda'")
    if factor_type not in _FACTOR_TYPES:
        raise ValueError(f"factor_type is {factor_type!r}, not 'auto', 'same' or 'single'")
    method = _METHODS[assume_a]
    triangle = WHOLE if lower is None or method == LU else LOWER if lower else UPPER
    flags = CONDITION if condition else 0
    choices = _BACKENDS[backend], _FACTOR_TYPES[factor_type]
    return Call(task, method, triangle, NO_TRANSPOSE, flags, *choices, task == FACTOR)


class Output(NamedTuple):
    shape: Shape
    strides: Shape  # in elements, with each matrix column-major
    is_matrix: bool


class Outputs(NamedTuple):
    """The arrays that a call writes."""

    x: Output | None
    factors: Output | None
    pivots: Shape | None
    logdets: Output | None
    report: Shape


def _output(batch: Shape, *own: int) -> Output:
    strides = [1, max(own[0], 1)][: len(own)]
    step = strides[-1] * max(own[-1], 1)
    for extent in reversed(batch):
        strides.insert(0, step)
        step = step * max(extent, 1)
    return Output(batch + own, tuple(strides), len(own) == 2)


def _broadcast(one: Shape, other: Shape) -> Shape:
    """NumPy's function would fix the symbolic sizes of a compiler."""
    axes = max(len(one), len(other))
    pairs = list(zip(*((1,) * (axes - len(shape)) + shape for shape in (one, other)), strict=True))
    if any(p != q and p != 1 and q != 1 for p, q in pairs):
        raise ValueError(f"batches of shapes {one} and {other} do not broadcast")
    return tuple(q if p == 1 else p for p, q in pairs)


def _order(name: str, shape: Sequence[int]) -> int:
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise LinAlgError(f"{name} has the shape {tuple(shape)}; its last two axes must be square")
    return shape[-1]


def outputs_of(
    call: Call,
    a: Sequence[int] | None,
    b: Sequence[int] | None = None,
    factors: Sequence[int] | None = None,
    pivots: Sequence[int] | None = None,
) -> Outputs:
    """Checks the shapes of the inputs too."""
    name, square = ("a", a or ()) if factors is None else ("the array of factors", factors)
    n = _order(name, square)
    batch = tuple(square[:-2])
    if factors is not None and a is not None:
        if _order("a", a) != n:
            raise ValueError(f"a has the shape {tuple(a)}, and its factors {tuple(factors)}")
        batch = _broadcast(batch, tuple(a[:-2]))
    if pivots is not None and tuple(pivots) != tuple(square[:-1]):
        raise ValueError(f"piv has the shape {tuple(pivots)}, but lu has {tuple(square)}")

    x = _output(batch, n, n) if call.task == INVERT else None
    if b is not None:
        if len(b) == 0 or b[-2:][0] != n:
            raise ValueError(
                f"b has the shape {tuple(b)}, but a matrix of order {n} needs ({n},) or "
                f"(..., {n}, k); for a batch of vectors, pass b[..., None]"
            )
        batch = _broadcast(batch, tuple(b[:-2]))
        x = _output(batch, *b[-2:])
    return Outputs(
        x,
        _output(batch, n, n) if call.keeps_factors else None,
        (*batch, n) if call.keeps_factors and call.method == LU else None,
        _output(batch, 2) if call.task == SOLVE and b is None else None,
        (*batch, REPORT_WORDS),
    )


remembered_outputs_of = functools.lru_cache(maxsize=4096)(outputs_of)
