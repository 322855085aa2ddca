"""JAX's transforms, and its mode without 64 bits."""

import numpy as np
import pytest
from kinds import assert_same, definite, general, hilbert, make_kind, numbers

import gpusolve

jax = pytest.importorskip("jax")


@pytest.fixture(params=["jax", "jax-gpu"])
def kind(request):
    return make_kind(request.param)


def test_a_call_waits_for_its_inputs_on_xlas_stream(kind):
    rng = np.random.default_rng(1)
    a, b = general(rng, (3,), 20), numbers(rng, (3, 20, 2))
    late = jax.jit(lambda a: jax.lax.fori_loop(0, 2001, lambda _, a: -a[:, ::-1], a))
    x = gpusolve.solve(late(kind.put(a)), kind.put(b))
    assert_same(kind.get(x + 0), np.linalg.solve(-a[:, ::-1], b))


def test_jit_gives_nan_where_it_cannot_raise(kind):
    a = kind.put([2 * np.eye(14), hilbert(14)])
    for transform in (jax.jit, jax.vmap):
        x = kind.get(transform(gpusolve.inv)(a))
        assert_same(x[0], np.eye(14) / 2)
        assert np.isnan(x[1]).all()
    x, info = jax.jit(lambda a: gpusolve.inv(a, full_output=True))(a)
    assert info.status.tolist() == [0, 2] and np.isfinite(kind.get(x)).all()
    errors = jax.vmap(lambda a: gpusolve.inv(a, full_output=True)[1].error)(a)
    assert np.array_equal(errors, info.error)


def test_info_is_stacked_by_vmap_and_scan(kind):
    def info_of(a):
        return gpusolve.inv(a, full_output=True)[1]

    a = kind.put([np.eye(14), hilbert(14), np.zeros((14, 14))])
    whole = info_of(a)
    for info in (jax.vmap(info_of)(a), jax.lax.map(info_of, a), jax.jit(lambda i: i)(whole)):
        assert info.status.tolist() == [0, 2, 4]
        for name in ("backward_error", "rcond", "error", "refinements"):
            assert getattr(info, name)[0] == pytest.approx(getattr(whole, name)[0])
        assert info.rcond[2] == 0


def test_factors_pass_through_jit(kind):
    a = definite(np.random.default_rng(2), (), 4)
    for method in ("lu", "cho"):
        factors = jax.jit(getattr(gpusolve, f"{method}_factor"))(kind.put(a))
        x = jax.jit(getattr(gpusolve, f"{method}_solve"))(factors, kind.put(np.eye(4)))
        assert_same(kind.get(x), np.linalg.inv(a))


def test_without_64_bits(kind):
    def solve(a):
        x, info = gpusolve.solve(a, [1, 1], full_output=True, condition=True)
        return x, info.rcond

    with jax.enable_x64(False):
        for function in (solve, jax.jit(solve)):
            x, rcond = function(kind.put([[2, 0], [0, 4]]))
            assert_same(kind.get(x), np.float32([0.5, 0.25]))
            assert_same(kind.get(rcond), np.float32(1))
        x = gpusolve.lu_solve(gpusolve.lu_factor(kind.put(np.eye(2))), [1, 2])
        assert_same(kind.get(x), np.float32([1, 2]))


def test_libraries_do_not_mix(kind):
    torch = pytest.importorskip("torch")
    with pytest.raises(TypeError, match="both JAX and PyTorch"):
        gpusolve.solve(kind.put(np.eye(2)), torch.ones(2))
