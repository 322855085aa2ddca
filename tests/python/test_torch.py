"""Autograd, transforms, the compiler, streams and capture."""

import numpy as np
import pytest
from kinds import assert_same, definite, general, hilbert, make_kind, numbers, numpy_solve

import gpusolve

torch = pytest.importorskip("torch")


@pytest.fixture(params=["torch", "torch-gpu"])
def kind(request):
    return make_kind(request.param)


@pytest.fixture(params=["torch-gpu"])
def gpu(request):
    return make_kind(request.param)


def hermitian(a):
    return a + a.mH


FUNCTIONS = {
    "solve": gpusolve.solve,
    "vector": lambda a, b: gpusolve.solve(a, b[0, :, 0]),
    "shared": lambda a, b: gpusolve.solve(a[0, 0], b),
    "pos": lambda a, b: gpusolve.solve(hermitian(a), b, assume_a="pos"),
    "upper": lambda a, b: gpusolve.solve(a, b, assume_a="pos", lower=False),
    "inv": lambda a, b: gpusolve.inv(a),
    "inv-lower": lambda a, b: gpusolve.inv(a, assume_a="pos", lower=True),
    "slogdet": lambda a, b: tuple(gpusolve.slogdet(a.flip(-1))),
    "slogdet-pos": lambda a, b: gpusolve.slogdet(hermitian(a), assume_a="pos").logabsdet,
    "list": lambda a, b: tuple(gpusolve.solve([a[0, 0], a[1, 0, 1:, 1:]], [b[0], b[1, 1:, 0]])),
    "transpose": lambda a, b: gpusolve.lu_solve(gpusolve.lu_factor(a), b, 1),
    "adjoint": lambda a, b: gpusolve.lu_solve(gpusolve.lu_factor(a), b, 2),
    "cho_solve": lambda a, b: gpusolve.cho_solve(gpusolve.cho_factor(a), b),
}


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradcheck(kind, name, dtype):
    rng = np.random.default_rng(1)
    a = definite(rng, (2, 1), 3, dtype) + numbers(rng, (2, 1, 3, 3), dtype)
    inputs = [kind.put(array).requires_grad_() for array in (a, numbers(rng, (2, 3, 2), dtype))]
    assert torch.autograd.gradcheck(FUNCTIONS[name], inputs, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(FUNCTIONS[name], inputs, fast_mode=True)


def loss_by(module):
    def loss(a, b):
        x, inverse = module.solve(a, b), module.inv(a)
        return x.sin().sum() + inverse.cos().sum() + module.slogdet(a).logabsdet.sum()

    return loss


def gradients(loss, a, b):
    a, b = a.detach().requires_grad_(), b.detach().requires_grad_()
    value = loss(a, b)
    return value.detach(), *torch.autograd.grad(value, (a, b))


def system(kind, batch, n, seed=2):
    rng = np.random.default_rng(seed)
    return kind.put(general(rng, batch, n)), kind.put(numbers(rng, (3, n, 2)))


@pytest.mark.parametrize("batch", [(), (3,)])
def test_gradients_are_torchs(kind, batch):
    a, b = system(kind, batch, 40)
    ours, theirs = (gradients(loss_by(module), a, b) for module in (gpusolve, torch.linalg))
    torch.testing.assert_close(ours, theirs)


def test_the_backward_pass_factors_nothing(kind, monkeypatch):
    a, b = system(kind, (3,), 5)
    loss = loss_by(gpusolve)(a.requires_grad_(), b)
    tasks, run = [], gpusolve._core.run

    def recording(call, *arguments):
        tasks.append(call.task)
        return run(call, *arguments)

    monkeypatch.setattr(gpusolve._core, "run", recording)
    loss.backward()
    assert set(tasks) == {gpusolve._call.SOLVE_FACTORED}


def test_factors_refuse_a_gradient(kind):
    a, b = system(kind, (), 4)
    lu, piv = gpusolve.lu_factor(a.requires_grad_())
    for output in (lu, gpusolve.lu_solve((lu, piv), b)):
        with pytest.raises(NotImplementedError, match="no derivative"):
            output.sum().backward()


def test_transforms(kind):
    a, b = system(kind, (3,), 4)
    for transform in [
        torch.func.vmap,
        lambda f: torch.func.vmap(torch.func.grad(f), (0, None)),
        torch.func.jacrev,
        torch.func.jacfwd,
        lambda f: torch.func.jacfwd(torch.func.vmap(f, (0, None))),
        lambda f: torch.func.jacrev(torch.func.vmap(f, (0, None))),
        torch.func.hessian,
    ]:
        ours, theirs = (transform(loss_by(module))(a, b) for module in (gpusolve, torch.linalg))
        torch.testing.assert_close(ours, theirs)
    each = torch.stack([torch.linalg.solve(a, side) for side in b])
    torch.testing.assert_close(torch.func.vmap(gpusolve.solve, (None, 0))(a, b), each)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_forward_mode_nests(kind, name):
    rng = np.random.default_rng(1)
    a, b = kind.put(definite(rng, (2, 1), 3)), kind.put(numbers(rng, (2, 3, 2)))
    change = kind.put(numbers(rng, a.shape))

    def along(t):
        outputs = FUNCTIONS[name](a + t * change, b + t)
        return sum(part.sum() for part in (outputs if isinstance(outputs, tuple) else (outputs,)))

    forward, reverse, t = torch.func.jacfwd, torch.func.grad, kind.put(0.0)
    torch.testing.assert_close(forward(forward(along))(t), reverse(reverse(along))(t))


def test_checkpoints(kind):
    from torch.utils.checkpoint import checkpoint

    def loss(a, b):
        return checkpoint(loss_by(gpusolve), a, b, use_reentrant=False)

    a, b = system(kind, (3,), 4)
    torch.testing.assert_close(gradients(loss, a, b), gradients(loss_by(torch.linalg), a, b))


def test_a_log_determinant_may_be_added_to_in_place(kind):
    def loss(a, b):
        total = gpusolve.slogdet(a).logabsdet
        total += b.sum()
        return total

    a, b = system(kind, (), 4)
    torch.testing.assert_close(gradients(loss, a, b)[1], torch.linalg.inv(a).T)


def test_statuses_under_vmap(kind):
    def measures(a):
        _, info = gpusolve.inv(a, factor_type="single", full_output=True)
        return info.status, info.error, info.factors_used

    a = kind.put([[np.eye(14), hilbert(14)], [np.zeros((14, 14)), np.eye(14)]])
    torch.testing.assert_close(torch.func.vmap(measures)(a), measures(a), equal_nan=True)
    # Reports of one system have an odd number of words.
    torch.testing.assert_close(torch.func.vmap(measures)(a[0]), measures(a[0]))
    assert torch.func.vmap(gpusolve.inv)(a).isnan().all(-1).all(-1).tolist() == [[0, 1], [1, 0]]


def test_lazy_views_mean_what_they_show(kind):
    a = general(np.random.default_rng(3), (), 4, "complex128")
    assert_same(kind.get(gpusolve.inv(kind.put(a).mH)), np.linalg.inv(a.conj().T))
    negated = kind.put(1j * a.real).conj().imag
    assert negated.is_neg()
    assert_same(kind.get(gpusolve.inv(negated)), np.linalg.inv(-a.real))


def test_tensors_without_data():
    x, info = gpusolve.inv(torch.empty(5, 3, 3, device="meta"), full_output=True)
    assert (x.shape, x.stride(), info.rcond.shape) == ((5, 3, 3), (9, 1, 3), (5,))
    with pytest.raises(TypeError, match="to_dense"):
        gpusolve.inv(torch.eye(3).to_sparse())


def test_releases_without_dlpacks_exchange_interface(kind, monkeypatch):
    a, b = system(kind, (3,), 4)
    gpusolve.solve(a, b)
    monkeypatch.setattr(gpusolve._torch, "_HAS_EXCHANGE", False)
    torch.testing.assert_close(gpusolve.solve(a.mT, b), torch.linalg.solve(a.mT, b))
    torch.testing.assert_close(gpusolve.inv([a[0], a[1]])[1], torch.linalg.inv(a[1]))


def test_the_operator_keeps_torchs_rules(kind):
    a, b = system(kind, (3,), 4)
    gpusolve.solve(a, b)
    torch.library.opcheck(torch.ops.gpusolve.run, ([0, 0, 0, 0, 0, 0, 0, 1], a, b, None, None))


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compile(kind, backend):
    torch.compiler.reset()
    compiled = torch.compile(loss_by(gpusolve), fullgraph=True, dynamic=True, backend=backend)
    for n in (5, 7):
        a, b = system(kind, (3,), n)
        expected = gradients(loss_by(torch.linalg), a, b)
        torch.testing.assert_close(gradients(compiled, a, b), expected)
    a[1] = 0
    with pytest.raises(gpusolve.LinAlgError, match=r"\[1\] is singular"):
        gradients(compiled, a, b)


@pytest.mark.parametrize("name", ["vector", "shared", "upper", "inv-lower", "slogdet", "list"])
def test_each_form_compiles(kind, name):
    def loss(a, b):
        outputs = FUNCTIONS[name](a, b)
        parts = outputs if isinstance(outputs, tuple) else (outputs,)
        return sum(part.sum().real for part in (b, *parts))

    rng = np.random.default_rng(4)
    a = kind.put(definite(rng, (2, 1), 33, "complex128"))
    b = kind.put(numbers(rng, (2, 33, 2), "complex128"))
    torch.compiler.reset()
    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(gradients(compiled, a, b), gradients(loss, a, b))


def test_compile_with_full_output(kind):
    def solve(a, b):
        x, info = gpusolve.solve(a, b, assume_a="pos", full_output=True)
        return x, info.status, info.rcond, info

    a, b = kind.put([np.eye(3), -np.eye(3)]), kind.put(np.ones(3))
    *arrays, info = torch.compile(solve, fullgraph=True)(a, b)
    torch.testing.assert_close(arrays, list(solve(a, b)[:3]), equal_nan=True)
    assert info.status.tolist() == [0, gpusolve.Status.NOT_POSITIVE_DEFINITE]


def test_compile_may_be_the_first_use():
    from test_process import run_python

    run_python("""if True:
        import torch, gpusolve
        invert = torch.compile(lambda a: gpusolve.inv(a), fullgraph=True, backend="eager")
        assert invert(2 * torch.eye(2)).tolist() == [[0.5, 0], [0, 0.5]]
    """)


@pytest.mark.parametrize("n", [8, 200])
def test_a_call_is_ordered_on_the_current_stream_and_does_not_wait(gpu, n):
    ready, b = system(gpu, (3,), n)
    a = torch.zeros_like(ready)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        # The first round allocates, and loads kernels.
        for _ in range(2):
            a.zero_()
            torch.cuda._sleep(400_000_000)
            a.copy_(ready)
            x, info = gpusolve.solve(a, b, full_output=True)
            status, _ = info.status, info.error
            is_busy = not torch.cuda.current_stream().query()
            assert_same(gpu.get(x), numpy_solve(gpu.get(ready), gpu.get(b)))
    assert is_busy and status.tolist() == [0, 0, 0]


@pytest.mark.parametrize("n", [8, 200])
def test_capture(gpu, n):
    a, b = system(gpu, (3,), n)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        gradients(loss_by(gpusolve), a, b)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        ours = gradients(loss_by(gpusolve), a, b)
        x = gpusolve.solve(a, b)
        _, info = gpusolve.solve(a, b, full_output=True)
    for seed in (5, 6):
        a.copy_(system(gpu, (3,), n, seed)[0])
        graph.replay()
        torch.testing.assert_close(ours, gradients(loss_by(torch.linalg), a, b))
    a[1] = gpu.put(hilbert(n) if n > 8 else np.zeros((n, n)))
    graph.replay()
    assert (info.status != 0).tolist() == x.isnan().all(-1).all(-1).tolist() == [0, 1, 0]


def test_compile_into_cuda_graphs(gpu):
    compiled = torch.compile(lambda a, b: gpusolve.solve(a, b), mode="reduce-overhead")
    for seed in range(4):
        a, b = system(gpu, (3,), 200, seed)
        torch.testing.assert_close(compiled(a, b), torch.linalg.solve(a, b))


def test_devices_must_agree(gpu):
    a, b = system(gpu, (), 3)
    for pair in [(a, b.cpu()), (a.cpu(), b)]:
        with pytest.raises(ValueError, match="same device"):
            gpusolve.solve(*pair)
    with pytest.raises(ValueError, match="on a GPU"):
        gpusolve.solve(a, b, backend="cpu")
