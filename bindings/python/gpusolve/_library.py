"""What gpusolve needs of an array library. This class is NumPy's, and the others adapt it."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from gpusolve import _core
from gpusolve._call import CHOLESKY, Call, Output, Shape, outputs_of, remembered_outputs_of
from gpusolve._info import REPORT_WORDS, SECTION_ENDS, Info, passes

TYPE_NAMES = ("float32", "float64", "complex64", "complex128")

# x, factors, pivots, log-determinants and the report. What the call does not write is None.
Results = tuple[Any, Any, Any, Any, Any]


class Library:
    name = "NumPy"
    xp: ClassVar[Any] = np
    solver_types: ClassVar[frozenset[Any]] = frozenset(np.dtype(name) for name in TYPE_NAMES)

    def adopt(self, value: Any, like: Any) -> Any:
        """`value` as an array of this library. A foreign one goes to the device of `like`."""
        return np.asarray(value)

    def type_name(self, array: Any) -> str:
        return str(array.dtype.name)

    def astype(self, array: Any, name: str) -> Any:
        return array.astype(name, copy=False)

    def copy(self, array: Any) -> Any:
        return array.copy(order="K")

    def detach(self, array: Any) -> Any:
        """The same numbers, through which no derivative flows."""
        return array

    def pack(self, array: Any, shape: Shape) -> Any:
        """A copy in C order, broadcast to `shape`."""
        return self.xp.broadcast_to(array, shape).copy(order="C")

    def as_doubles(self, words: Any) -> Any:
        return words.view(self.xp.float64)

    def to_numpy(self, array: Any) -> Any:
        return np.asarray(array)

    def new_x(self, like: Any, output: Output) -> Any:
        return np.empty(output.shape, like.dtype)

    def new_factors(self, like: Any, output: Output, is_zero: bool) -> Any:
        new = self.xp.zeros if is_zero else self.xp.empty
        return new(output.shape, like.dtype).swapaxes(-1, -2)

    def new_integers(self, like: Any, shape: Shape) -> Any:
        return self.xp.empty(shape, np.int32)

    def launch(self, function: Callable[..., int], call: Call, *arrays: Any) -> int:
        """Calls a function of the core on the current stream."""
        return function(call, 0, *arrays)

    def is_compiling(self) -> bool:
        """Whether a compiler is reading this code, and would record its side effects."""
        return False

    def can_wait(self, report: Any) -> bool:
        """Whether the host may read the report now."""
        return True

    def largest_status(self, report: Any) -> int:
        return _core.largest_status(report)

    def passed(self, answers: list[Any], info: Info, allows_singular: bool) -> Any:
        """Which systems passed, in a call that cannot wait."""
        return passes(info.status, allows_singular)

    def run(
        self, call: Call, a: Any, b: Any = None, factors: Any = None, pivots: Any = None
    ) -> Results:
        """The arrays are of this library and of one solver type. Pivots are int32, from 1."""
        b_shape = None if b is None else b.shape
        if factors is None:
            like, outputs = a, remembered_outputs_of(call, a.shape, b_shape)
        else:
            a_shape, p_shape = (None if array is None else array.shape for array in (a, pivots))
            like = factors
            outputs = remembered_outputs_of(call, a_shape, b_shape, factors.shape, p_shape)
        x = outputs.x and self.new_x(like, outputs.x)
        logdets = outputs.logdets and self.new_x(like, outputs.logdets)
        report = self.new_integers(like, outputs.report)
        kept = kept_pivots = None
        if outputs.factors:
            factors = kept = self.new_factors(like, outputs.factors, call.method == CHOLESKY)
            pivots = kept_pivots = outputs.pivots and self.new_integers(like, outputs.pivots)

        misfits = self.launch(_core.run, call, a, b, factors, pivots, x, logdets, report)
        if misfits:
            batch = outputs.report[:-1]
            inputs = [
                self._fit(array, axes, batch) if misfits >> bit & 1 else array
                for bit, (array, axes) in enumerate([(a, 2), (b, 2), (factors, 2), (pivots, 1)])
            ]
            _require_done(self.launch(_core.run, call, *inputs, x, logdets, report))
        return x, kept, kept_pivots, logdets, report

    def _fit(self, array: Any, axes: int, batch: Shape) -> Any:
        """A copy that the solver can read. What all systems share is copied once."""
        shape = tuple(array.shape)
        return self.pack(array, shape if math.prod(shape[:-axes]) == 1 else batch + shape[-axes:])

    def run_mixed(self, call: Call, a: list[Any], b: list[Any] | None) -> Results:
        """As `run`, for lists of single systems. x is a list too."""
        like = a[0]
        each = [
            remembered_outputs_of(call, matrix.shape, None if b is None else b[i].shape)
            for i, matrix in enumerate(a)
        ]
        x = [self.new_x(like, outputs.x) for outputs in each if outputs.x] or None
        whole = outputs_of(call, (len(a), 0, 0))
        logdets = None if x or not whole.logdets else self.new_x(like, whole.logdets)
        report = self.new_integers(like, whole.report)
        misfits = self.launch(_core.run_mixed, call, a, b, None, None, x, logdets, report)
        if misfits:
            if misfits & 1:
                a = [self.pack(array, array.shape) for array in a]
            if misfits & 2 and b:
                b = [self.pack(array, array.shape) for array in b]
            _require_done(self.launch(_core.run_mixed, call, a, b, None, None, x, logdets, report))
        return x, None, None, logdets, report

    def run_each(self, call: Call, a: list[Any], b: list[Any] | None) -> Results:
        """`run_mixed` as a call for each system, which a compiler or autograd can follow."""
        each = [self.run(call, matrix, None if b is None else b[i]) for i, matrix in enumerate(a)]
        rows = self.xp.stack([results[4] for results in each])
        sections = zip((0, *SECTION_ENDS), (*SECTION_ENDS, REPORT_WORDS), strict=True)
        parts = [rows[:, start:end].reshape(-1) for start, end in sections]
        report = self.xp.concatenate(parts).reshape(len(a), REPORT_WORDS)
        if each[0][0] is None:
            return None, None, None, self.xp.stack([results[3] for results in each]), report
        return [results[0] for results in each], None, None, None, report


def in_native_order(value: Any) -> Any:
    """A new NumPy array that any library can take."""
    array = np.asarray(value)
    return array.astype(array.dtype.newbyteorder("="), order="C")


def _require_done(misfits: int) -> None:
    if misfits:
        raise RuntimeError("an array is not aligned for the solver, even after copying")


NUMPY = Library()
