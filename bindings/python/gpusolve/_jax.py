"""JAX's arrays. They are immutable, and only XLA knows their stream. So a call is a small XLA
program, whose one operation hands us its buffers and that stream."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.buffer_callback import buffer_callback

from gpusolve import _core
from gpusolve._call import CHOLESKY, UPPER, Call, Shape, outputs_of
from gpusolve._factors import Factors, with_matrix
from gpusolve._info import FIELDS, Info
from gpusolve._library import Library, Results, in_native_order

_DLPACK_CUDA = 2


def _launch(call: Call, context: Any, outputs: Results, *inputs: Any) -> None:
    x, kept, kept_pivots, logdets, report = outputs
    a, b, factors, pivots = inputs
    if call.keeps_factors:
        factors, pivots = kept, kept_pivots
    buffers = (a, b, factors, pivots, x, logdets, report)
    stream = context.stream if report.__dlpack_device__()[0] == _DLPACK_CUDA else 0
    if _core.run(call, stream, *(None if b is None else b.__dlpack__() for b in buffers)):
        raise RuntimeError("XLA's buffers are not laid out as the solver needs")


def _spread(array: Any, axes: int, batch: Shape) -> Any:
    """The solver takes an array for all systems, or one for each."""
    if array is None or math.prod(array.shape[:-axes]) == 1:
        return array
    return jnp.broadcast_to(array, batch + array.shape[-axes:])


def _run(call: Call, *inputs: Any) -> Results:
    a, b, factors, pivots = inputs
    outputs = outputs_of(call, *(None if array is None else array.shape for array in inputs))
    dtype = (a if factors is None else factors).dtype
    shapes = (
        outputs.x and jax.ShapeDtypeStruct(outputs.x.shape, dtype),
        outputs.factors and jax.ShapeDtypeStruct(outputs.factors.shape, dtype),
        outputs.pivots and jax.ShapeDtypeStruct(outputs.pivots, jnp.int32),
        outputs.logdets and jax.ShapeDtypeStruct(outputs.logdets.shape, dtype),
        jax.ShapeDtypeStruct(outputs.report, jnp.int32),
    )
    batch = outputs.report[:-1]
    operation = buffer_callback(functools.partial(_launch, call), shapes, vmap_method="sequential")
    x, kept, kept_pivots, logdets, report = operation(
        *(_spread(array, 2, batch) for array in (a, b, factors)), _spread(pivots, 1, batch)
    )
    if kept is not None and call.method == CHOLESKY:
        kept = jnp.triu(kept) if call.triangle == UPPER else jnp.tril(kept)
    return x, kept, kept_pivots, logdets, report


_compiled_run = jax.jit(_run, static_argnums=0)


class Jax(Library):
    name = "JAX"
    xp = jnp

    def adopt(self, value: Any, like: Any) -> Any:
        return value if isinstance(value, jax.Array) else jnp.asarray(in_native_order(value))

    def astype(self, array: Any, name: str) -> Any:
        return array.astype(jax.dtypes.canonicalize_dtype(name))

    def copy(self, array: Any) -> Any:
        return array.copy()

    def as_doubles(self, words: Any) -> Any:
        """Rounded to single precision, unless the program has enabled 64 bits."""
        widest = jax.dtypes.canonicalize_dtype("float64")
        with jax.enable_x64(True):
            return jax.lax.bitcast_convert_type(words.reshape(-1, 2), jnp.float64).astype(widest)

    def can_wait(self, report: Any) -> bool:
        return not isinstance(report, jax.core.Tracer)

    def largest_status(self, report: Any) -> int:
        return int(Info(self, report).status.max(initial=0))

    def run(
        self, call: Call, a: Any, b: Any = None, factors: Any = None, pivots: Any = None
    ) -> Results:
        results: Results = _compiled_run(call, a, b, factors, pivots)
        return results

    def run_mixed(self, call: Call, a: list[Any], b: list[Any] | None) -> Results:
        return self.run_each(call, a, b)


JAX = Jax()


def _flatten_factors(factors: Factors) -> tuple[tuple[Any, Any, Any], bool | None]:
    first, second = factors
    if isinstance(second, bool):
        return (first, None, factors.a), second
    return (first, second, factors.a), None


# So that jitted functions can take and return these. Info's leaves are its fields, because vmap and
# scan stack the leaves, and stacked reports are not the report of a batch.
jax.tree_util.register_pytree_node(
    Info,
    lambda info: ([getattr(info, name) for name in FIELDS], None),
    lambda _, fields: Info(JAX, None, **dict(zip(FIELDS, fields, strict=True))),
)
jax.tree_util.register_pytree_node(
    Factors,
    _flatten_factors,
    lambda lower, parts: with_matrix(parts[0], parts[1] if lower is None else lower, parts[2]),
)
