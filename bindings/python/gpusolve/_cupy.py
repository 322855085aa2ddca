"""CuPy's arrays. Its memory pool is ordered on the current stream, as our calls are."""

from collections.abc import Callable
from typing import Any

import cupy

from gpusolve._call import Call, Output, Shape
from gpusolve._info import Info
from gpusolve._library import Library, Results, in_native_order


def _export(array: Any) -> Any:
    if isinstance(array, list):
        return [_export(member) for member in array]
    # -1 asks for no ordering between streams, since we use the current one.
    return None if array is None else array.__dlpack__(stream=-1)


def _exportable(array: Any) -> Any:
    """CuPy's DLPack misstates strides that are negative or not whole elements."""
    if array is None or all(step >= 0 and step % array.itemsize == 0 for step in array.strides):
        return array
    return array.copy(order="C")


class CuPy(Library):
    name = "CuPy"
    xp = cupy

    def adopt(self, value: Any, like: Any) -> Any:
        if isinstance(value, cupy.ndarray):
            return value
        with like.device:
            return cupy.asarray(in_native_order(value))

    def astype(self, array: Any, name: str) -> Any:
        with array.device:
            return array.astype(name, copy=False)

    def copy(self, array: Any) -> Any:
        with array.device:
            return array.copy(order="K")

    def to_numpy(self, array: Any) -> Any:
        return array.get()

    def new_x(self, like: Any, output: Output) -> Any:
        if not output.is_matrix:
            return cupy.empty(output.shape, like.dtype)
        turned: Shape = (*output.shape[:-2], output.shape[-1], output.shape[-2])
        return cupy.empty(turned, like.dtype).swapaxes(-1, -2)

    def launch(self, function: Callable[..., int], call: Call, *arrays: Any) -> int:
        arguments = (call, cupy.cuda.get_current_stream().ptr, *map(_export, arrays))
        try:
            return function(*arguments)
        except MemoryError:
            cupy.get_default_memory_pool().free_all_blocks()
            return function(*arguments)

    def can_wait(self, report: Any) -> bool:
        with report.device:
            return not cupy.cuda.get_current_stream().is_capturing()

    def largest_status(self, report: Any) -> int:
        with report.device:
            return int(Info(self, report).status.max()) if report.size else 0

    def run(
        self, call: Call, a: Any, b: Any = None, factors: Any = None, pivots: Any = None
    ) -> Results:
        with (a if factors is None else factors).device:
            return super().run(call, *map(_exportable, (a, b, factors, pivots)))

    def run_mixed(self, call: Call, a: list[Any], b: list[Any] | None) -> Results:
        with a[0].device:
            sides = b and [_exportable(array) for array in b]
            return super().run_mixed(call, [_exportable(array) for array in a], sides)


CUPY = CuPy()
