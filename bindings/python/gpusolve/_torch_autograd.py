"""Derivatives for PyTorch. Each is made of calls that are differentiable again, and that solve from
the factors of the first call."""

from typing import Any

import torch
from torch.autograd import forward_ad

from gpusolve._call import (
    CONJUGATE_TRANSPOSE,
    FACTOR,
    INVERT,
    LOWER,
    LU,
    NO_TRANSPOSE,
    SOLVE,
    TRANSPOSE,
    WHOLE,
    Call,
)
from gpusolve._info import REPORT_WORDS, SECTION_ENDS
from gpusolve._library import Results

_NO_DERIVATIVE = (
    "gpusolve's factors have no derivative. To differentiate a solve from them, give lu_solve or "
    "cho_solve the Factors that you got, or the matrix as a="
)


def _turned(matrix: Any, transpose: int) -> Any:
    if transpose == NO_TRANSPOSE:
        return matrix
    return matrix.mT if transpose == TRANSPOSE else matrix.mH


def _solve_again(call: Call, saved: Any, b: Any, transpose: int) -> Any:
    a, _, factors, pivots = saved
    return run(call.on_factors(transpose), a, b, factors, pivots)[0]


def mapped(function: Any, mapping: Any, axes: Any, call: Any, *inputs: Any) -> tuple[Any, Any]:
    """vmap's axis becomes the first of the batch. Here b is never a vector."""
    size = mapping.batch_size
    moved = [
        None if tensor is None else tensor[None] if axis is None else tensor.movedim(axis, 0)
        for tensor, axis in zip(inputs, axes[1:], strict=True)
    ]
    most = max(tensor.ndim for tensor in moved[:3] if tensor is not None)
    for role, tensor in enumerate(moved):
        if tensor is not None:
            ones = (1,) * (most - tensor.ndim - (role == 3))
            tensor = tensor.reshape(len(tensor), *ones, *tensor.shape[1:])
            moved[role] = tensor.expand(size, *tensor.shape[1:])
    *answers, report = function(call, *moved)
    words = report.flatten()
    edges = [len(words) // REPORT_WORDS * end for end in SECTION_ENDS]
    parts = [part.reshape(size, len(part) // max(size, 1)) for part in words.tensor_split(edges)]
    results = (*answers, torch.cat(parts, dim=1).reshape(report.shape))
    return results, tuple(0 if tensor.ndim > 1 else None for tensor in results)


class _Run(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(call: Any, a: Any, b: Any, factors: Any, pivots: Any) -> Any:
        return torch.ops.gpusolve.run(list(call.fields), a, b, factors, pivots)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.save_for_backward(*_remember(ctx, inputs, output))

    @staticmethod
    def backward(ctx: Any, of_x: Any, _f: Any, _p: Any, of_logdets: Any, _r: Any) -> Any:
        call = Call(*ctx.call)
        # Under a checkpoint, these can be read only once.
        saved = ctx.saved_tensors
        a, answer, _, _ = saved
        _, needs_a, needs_b, needs_factors, _ = ctx.needs_input_grad
        if call.task == FACTOR or needs_factors:
            raise NotImplementedError(_NO_DERIVATIVE)
        if call.task == INVERT:
            return None, -answer.mH @ of_x @ answer.mH, None, None, None
        if ctx.b_shape is None:
            weight = of_logdets[..., 1].real
            if a.is_complex():
                weight = torch.complex(weight, (of_logdets[..., 0] * answer[..., 0].conj()).imag)
            identity = torch.eye(a.shape[-1], dtype=a.dtype, device=a.device)
            inverse = _solve_again(call, saved, identity, CONJUGATE_TRANSPOSE)
            return None, weight[..., None, None] * inverse, None, None, None

        if call.transpose == TRANSPOSE:
            of_b = _solve_again(call, saved, of_x.conj(), NO_TRANSPOSE).conj()
        else:
            of_b = _solve_again(call, saved, of_x, CONJUGATE_TRANSPOSE - call.transpose)
        of_a = None
        if needs_a:
            left, right = of_b, answer
            if a.ndim == 2 and answer.ndim > 2:
                # One product sums over the batch, without a matrix for each system.
                left, right = (part.movedim(-2, 0).flatten(1) for part in (of_b, answer))
            of_a = _turned(-left @ right.mH, call.transpose).sum_to_size(a.shape)
        return None, of_a, of_b.sum_to_size(ctx.b_shape) if needs_b else None, None, None


class _RunWithTangents(_Run):
    """Adds forward mode, which torch.compile cannot trace."""

    # The generated rule would give jvp tensors that it cannot unpack.
    generate_vmap_rule = False

    @staticmethod
    def vmap(mapping: Any, axes: Any, *arguments: Any) -> Any:
        return mapped(_RunWithTangents.apply, mapping, axes, *arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        saved = _remember(ctx, inputs, output)
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)

    @staticmethod
    def jvp(ctx: Any, _call: Any, of_a: Any, of_b: Any, of_factors: Any, _pivots: Any) -> Any:
        # PyTorch turns forward mode off here, so an outer one would take this for a constant.
        saved = [t if t is None else forward_ad.unpack_dual(t).primal for t in ctx.saved_tensors]
        with forward_ad._set_fwd_grad_enabled(True):
            return _tangents(ctx, saved, of_a, of_b, of_factors)


def _tangents(ctx: Any, saved: Any, of_a: Any, of_b: Any, of_factors: Any) -> Results:
    call = Call(*ctx.call)
    a, answer, factors, _ = saved
    if call.task == FACTOR:
        return None, torch.full_like(factors, torch.nan), None, None, None
    if call.task == INVERT:
        return -answer @ of_a @ answer, None, None, None, None
    if ctx.b_shape is None:
        trace = _solve_again(call, saved, of_a, NO_TRANSPOSE).diagonal(0, -2, -1).sum(-1)
        of_sign = (trace - trace.real) * answer[..., 0]
        return None, None, None, torch.stack([of_sign, trace.real.to(a.dtype)], -1), None
    change = of_b if a is None else of_b - _turned(of_a, call.transpose) @ answer
    of_x = _solve_again(call, saved, change, call.transpose)
    if a is None:
        # Factors that vary have no derivative, and their tangent cannot be read here.
        of_x = torch.where((of_factors == 0).all(), of_x, torch.nan)
    return of_x, None, None, None, None


class _Boxed:
    """Transforms would take the fields of a tuple for arguments."""

    def __init__(self, call: Call) -> None:
        self.fields = tuple(int(field) for field in call)


def _remember(ctx: Any, inputs: Any, output: Results) -> tuple[Any, Any, Any, Any]:
    boxed, a, b, factors, pivots = inputs
    x, kept, kept_pivots, logdets, report = output
    call = Call(*boxed.fields)
    ctx.call = boxed.fields
    ctx.b_shape = None if b is None else b.shape
    if call.task == FACTOR:
        ctx.mark_non_differentiable(x, kept_pivots, logdets, report)
        return None, None, kept, None
    gives_logdets = call.task == SOLVE and b is None
    ctx.mark_non_differentiable(x if gives_logdets else logdets, kept, kept_pivots, report)
    if call.keeps_factors:
        factors, pivots = kept, kept_pivots if call.method == LU else None
    return a, logdets if gives_logdets else x, factors, pivots


def _whole(a: Any, triangle: int) -> Any:
    """The Hermitian matrix that one triangle stands for."""
    half = a.tril(-1) if triangle == LOWER else a.triu(1)
    return half + half.mH + torch.diag_embed(a.diagonal(0, -2, -1).real)


def _may_differentiate(inputs: tuple[Any, ...]) -> bool:
    if forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active():
        return True
    return torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in inputs)


def run(call: Call, a: Any, b: Any, factors: Any, pivots: Any) -> Results:
    is_vector = b is not None and b.ndim == 1
    if a is not None and call.triangle != WHOLE and a.ndim >= 2 and a.shape[-1] == a.shape[-2]:
        a = _whole(a, call.triangle)
    if a is not None and factors is not None:
        factors = factors.detach()
    inputs = (a, b[:, None] if is_vector else b, factors, pivots)
    if _may_differentiate(inputs):
        function = _Run if torch.compiler.is_compiling() else _RunWithTangents
        keeping = Call(*call[:-1], call.task in (SOLVE, FACTOR))
        results = function.apply(_Boxed(keeping), *inputs)
    else:
        results = torch.ops.gpusolve.run([int(field) for field in call], *inputs)
    x, kept, kept_pivots, logdets, report = results
    if call.task == FACTOR:
        return None, kept, kept_pivots if call.method == LU else None, None, report
    if call.task == SOLVE and b is None:
        # A copy, since callers add to it in place and the derivative reads the original.
        return None, None, None, logdets.clone(), report
    return x[..., 0] if is_vector else x, None, None, None, report
