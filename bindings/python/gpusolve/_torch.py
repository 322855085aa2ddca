"""PyTorch's tensors. Plain ones go straight to the core. Whatever PyTorch must see, for autograd,
a compiler or a transform, goes through the operator gpusolve::run."""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.utils.dlpack import to_dlpack

from gpusolve import _core, _torch_autograd
from gpusolve._call import Call, Output, Shape, outputs_of
from gpusolve._info import Info, Status, passes, raise_failures
from gpusolve._library import TYPE_NAMES, Library, Results, in_native_order

_EXCHANGE = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
_HAS_EXCHANGE = type(_EXCHANGE).__name__ == "PyCapsule"
_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
# A larger report is reduced on the GPU, not copied to the host.
_MOST_COPIED_WORDS = 1 << 14

_is_compiling = torch.compiler.is_compiling
_is_transforming = torch._C._are_functorch_transforms_active


def _is_watched() -> bool:
    """Whether something is recording or transforming PyTorch's operators."""
    return bool(
        _is_compiling()
        or _is_transforming()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_tracing()
    )


def _is_captured(tensor: Any) -> bool:
    if not tensor.is_cuda:
        return False
    with torch.cuda.device(tensor.get_device()):
        return bool(torch.cuda.is_current_stream_capturing())


def _are_plain(*tensors: Any) -> bool:
    """Whether the tensors' memory holds all that they mean."""
    if _is_watched() or forward_ad._current_level >= 0:
        return False
    for tensor in tensors:
        if tensor is not None and (
            type(tensor) not in _PLAIN_TYPES
            or (tensor.requires_grad and torch.is_grad_enabled())
            or tensor.is_conj()
            or tensor.is_neg()
            or tensor.is_meta
            or tensor.layout is not torch.strided
        ):
            return False
    return True


def _export(tensor: Any) -> Any:
    if isinstance(tensor, list):
        return [_export(member) for member in tensor]
    return None if tensor is None else to_dlpack(tensor.detach())


class Torch(Library):
    name = "PyTorch"
    xp = torch
    solver_types = frozenset(getattr(torch, name) for name in TYPE_NAMES)

    def adopt(self, value: Any, like: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return value
        return torch.from_numpy(in_native_order(value)).to(like.device)

    def type_name(self, array: Any) -> str:
        return str(array.dtype).split(".")[-1]

    def astype(self, array: Any, name: str) -> Any:
        return array.to(getattr(torch, name))

    def copy(self, array: Any) -> Any:
        return array.clone()

    def detach(self, array: Any) -> Any:
        return array.detach()

    def pack(self, array: Any, shape: Shape) -> Any:
        return array.expand(shape).clone(memory_format=torch.contiguous_format)

    def as_doubles(self, words: Any) -> Any:
        # vmap cannot take this view, and its reports may start at odd words.
        if _is_transforming():
            return torch.view_copy(words.clone(), torch.float64)
        return words.view(torch.float64)

    def to_numpy(self, array: Any) -> Any:
        return array.cpu().numpy()

    def new_x(self, like: Any, output: Output) -> Any:
        return like.new_empty_strided(output.shape, output.strides)

    def new_factors(self, like: Any, output: Output, is_zero: bool) -> Any:
        factors = self.new_x(like, output)
        return factors.zero_() if is_zero else factors

    def new_integers(self, like: Any, shape: Shape) -> Any:
        return like.new_empty(*shape, dtype=torch.int32)

    def launch(self, function: Callable[..., int], call: Call, *arrays: Any) -> int:
        report = arrays[-1]
        stream = torch._C._cuda_getCurrentRawStream(report.get_device()) if report.is_cuda else 0
        if not _HAS_EXCHANGE:
            arrays = tuple(map(_export, arrays))
        try:
            return function(call, stream, *arrays)
        except MemoryError:
            # The solver's workspace cannot come from what PyTorch has cached.
            if not report.is_cuda or _is_captured(report):
                raise
            torch.cuda.empty_cache()
            return function(call, stream, *arrays)

    def is_compiling(self) -> bool:
        return bool(_is_compiling())

    def can_wait(self, report: Any) -> bool:
        if _is_watched() or type(report) is not torch.Tensor:
            return False
        return not report.is_meta and not _is_captured(report)

    def largest_status(self, report: Any) -> int:
        if report.is_cuda and report.numel() > _MOST_COPIED_WORDS:
            return int(Info(self, report).status.max())
        report = report.cpu()
        return _core.largest_status(report if _HAS_EXCHANGE else _export(report))

    def passed(self, answers: list[Any], info: Info, allows_singular: bool) -> Any:
        if _is_transforming():
            return passes(info.status, allows_singular)
        detached = [answer.detach() for answer in answers]
        return torch.ops.gpusolve.passed(detached, info._report, info.status, allows_singular)

    def run(
        self, call: Call, a: Any, b: Any = None, factors: Any = None, pivots: Any = None
    ) -> Results:
        if _are_plain(a, b, factors, pivots):
            return Library.run(self, call, a, b, factors, pivots)
        if any(t is not None and t.layout != torch.strided for t in (a, b, factors)):
            raise TypeError("gpusolve takes dense tensors; convert a sparse one with to_dense()")
        return _torch_autograd.run(call, a, b, factors, pivots)

    def run_mixed(self, call: Call, a: list[Any], b: list[Any] | None) -> Results:
        if _are_plain(*a, *(b or ())):
            return Library.run_mixed(self, call, a, b)
        return self.run_each(call, a, b)


TORCH = Torch()


def _filled(results: Results) -> Results:
    """An operator cannot return None."""
    x, factors, pivots, logdets, report = (
        results[4].new_empty(0) if tensor is None else tensor for tensor in results
    )
    return x, factors, pivots, logdets, report


def _run(call: list[int], *inputs: Any) -> Results:
    return _filled(Library.run(TORCH, Call(*call), *inputs))


def _run_on_shapes(call: list[int], *inputs: Any) -> Results:
    shapes = (None if tensor is None else tensor.shape for tensor in inputs)
    outputs = outputs_of(Call(*call), *shapes)
    like = inputs[0] if inputs[2] is None else inputs[2]
    return _filled(
        (
            outputs.x and TORCH.new_x(like, outputs.x),
            outputs.factors and TORCH.new_x(like, outputs.factors),
            outputs.pivots and TORCH.new_integers(like, outputs.pivots),
            outputs.logdets and TORCH.new_x(like, outputs.logdets),
            TORCH.new_integers(like, outputs.report),
        )
    )


def _run_mapped(mapping: Any, axes: Any, call: list[int], *inputs: Any) -> tuple[Any, Any]:
    return _torch_autograd.mapped(torch.ops.gpusolve.run, mapping, axes, call, *inputs)


def _passed(answers: list[Any], report: Any, status: Any, allows_singular: bool) -> Any:
    """Lets a compiled function raise, as it would if it were not compiled."""
    if not _is_captured(report) and TORCH.largest_status(report.contiguous()) > Status.UNCHECKED:
        # The compiler may use their memory again.
        copies = [answer.clone() for answer in answers]
        info = Info(TORCH, report.clone(), status=status.clone())
        raise_failures(copies[0] if len(copies) == 1 else copies, info, allows_singular)
    return passes(status, allows_singular).contiguous()


def _passed_on_shapes(answers: list[Any], report: Any, status: Any, allows_singular: bool) -> Any:
    return status.new_empty(status.shape, dtype=torch.bool)


torch.library.custom_op(
    "gpusolve::run",
    _run,
    mutates_args=(),
    schema="(int[] call, Tensor? a, Tensor? b, Tensor? factors, Tensor? pivots)"
    " -> (Tensor, Tensor, Tensor, Tensor, Tensor)",
).register_fake(_run_on_shapes)
torch.library.register_vmap("gpusolve::run", _run_mapped)
torch.library.custom_op(
    "gpusolve::passed",
    _passed,
    mutates_args=(),
    schema="(Tensor[] answers, Tensor report, Tensor status, bool allows_singular) -> Tensor",
).register_fake(_passed_on_shapes)
