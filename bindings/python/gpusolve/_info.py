"""How each system ended.

A report is an int32 array with the shape of the batch and a last axis of REPORT_WORDS. Its memory
holds a gpusolve_result for each system, then a double for each, the error estimate, and then a word
for each, the factors used.
"""

from __future__ import annotations

import enum
import math
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from gpusolve._library import Library

RESULT_WORDS = 6
REPORT_WORDS = 9
# Where the results and the error estimates end, in words a system.
SECTION_ENDS = (RESULT_WORDS, RESULT_WORDS + 2)
FIELDS = ("status", "backward_error", "rcond", "error", "refinements", "factors_used")


class _Code(enum.IntEnum):
    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        # CuPy compares its arrays with an int, but not with a subclass of int.
        plain = [int(value) if isinstance(value, _Code) else value for value in inputs]
        return getattr(ufunc, method)(*plain, **options)


class Status(_Code):
    """The values of `Info.status`."""

    OK = 0
    UNCHECKED = 1
    ILL_CONDITIONED = 2
    INACCURATE = 3
    SINGULAR = 4
    NON_FINITE = 5
    NOT_POSITIVE_DEFINITE = 6


class FactorType(_Code):
    """The values of `Info.factors_used`."""

    SAME = 1
    SINGLE = 2


_MEANINGS = {
    Status.ILL_CONDITIONED: "the answer's accuracy could not be shown",
    Status.INACCURATE: "its backward error stays too large",
    Status.SINGULAR: "a pivot is zero, or so small that x overflowed",
    Status.NON_FINITE: "an input holds NaN, infinity or a pivot outside 0 to n-1, or x overflowed",
    Status.NOT_POSITIVE_DEFINITE: "a pivot is not positive, or the matrix is not Hermitian",
}


class Info:
    """The status and measures of each system, as arrays with the shape of the batch.

    They are of the caller's kind and on the caller's device. Getting one waits for nothing.
    """

    def __init__(self, library: Library, report: Any, **known: Any) -> None:
        """The fields that are `known` are not read from the report."""
        self._library = library
        self._report = report
        self._known = known

    def _field(self, name: str, first: int, step: int, is_double: bool) -> Any:
        """A field with a step of 1 follows `first` values a system; any other is in a result."""
        if name in self._known:
            return self._known[name]
        batch = tuple(self._report.shape[:-1])
        count = math.prod(batch)
        words = self._report.reshape(count * REPORT_WORDS)
        values = self._library.as_doubles(words[: count * SECTION_ENDS[1]]) if is_double else words
        start = count * first if step == 1 else first
        return values[start : start + count * step : step].reshape(batch)

    @property
    def status(self) -> Any:
        """A `Status`, as an int32. 0 is ok."""
        return self._field("status", 0, RESULT_WORDS, False)

    @property
    def refinements(self) -> Any:
        """The steps of refinement that were taken."""
        return self._field("refinements", 1, RESULT_WORDS, False)

    @property
    def backward_error(self) -> Any:
        """The largest residual of a row, relative to the size of that row."""
        return self._field("backward_error", 1, RESULT_WORDS // 2, True)

    @property
    def rcond(self) -> Any:
        """An estimate of the reciprocal condition of A with balanced rows."""
        return self._field("rcond", 2, RESULT_WORDS // 2, True)

    @property
    def error(self) -> Any:
        """An estimate from above of the relative error of x."""
        return self._field("error", RESULT_WORDS // 2, 1, True)

    @property
    def factors_used(self) -> Any:
        """A `FactorType`, as an int32: the precision of the factors that x came from."""
        return self._field("factors_used", SECTION_ENDS[1], 1, False)

    def __repr__(self) -> str:
        return f"Info({', '.join(f'{name}={getattr(self, name)!r}' for name in FIELDS)})"


class LinAlgError(np.linalg.LinAlgError):
    """A system did not end ok. `x` is what the call would have returned, and `info` says why.

    Both are None if the matrix was refused for its shape.
    """

    def __init__(self, message: str, x: Any = None, info: Info | None = None) -> None:
        super().__init__(message)
        self.x = x
        self.info = info


def passes(status: Any, allows_singular: bool) -> Any:
    """Which systems need no exception. Only a solve that was not given A ends unchecked."""
    passed = status <= int(Status.UNCHECKED)
    return passed | (status == int(Status.SINGULAR)) if allows_singular else passed


def raise_failures(x: Any, info: Info, allows_singular: bool) -> None:
    status = info._library.to_numpy(info.status)
    failed = np.flatnonzero(~passes(status, allows_singular))
    if failed.size == 0:
        return
    first = Status(status.flat[failed[0]])
    subject = "the system"
    if status.ndim:
        index = [int(i) for i in np.unravel_index(failed[0], status.shape)]
        subject = f"{failed.size} of {status.size} systems failed; system {index}"
    raise LinAlgError(f"{subject} is {first.name.lower()}: {_MEANINGS[first]}", x, info)
