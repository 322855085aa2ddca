"""Kept factors, and their exchange with SciPy."""

import numpy as np
import pytest
from kinds import TYPES, adjoint, assert_same, definite, general, numbers

import gpusolve
from gpusolve import Status


@pytest.fixture
def scipy_linalg():
    return pytest.importorskip("scipy.linalg")


@pytest.mark.parametrize("dtype", TYPES)
def test_lu_works_both_ways(kind, scipy_linalg, dtype):
    rng = np.random.default_rng(2)
    a, b = general(rng, (), 9, dtype), numbers(rng, (9, 2), dtype)
    ours, theirs = gpusolve.lu_factor(kind.put(a)), scipy_linalg.lu_factor(a)
    assert np.array_equal(kind.get(ours[1]), theirs[1])
    for trans, matrix in enumerate([a, a.T, adjoint(a)]):
        x = np.linalg.solve(matrix, b)
        assert_same(scipy_linalg.lu_solve(tuple(map(kind.get, ours)), b, trans), x)
        assert_same(kind.get(gpusolve.lu_solve(ours, kind.put(b), trans)), x)
        assert_same(kind.get(gpusolve.lu_solve(theirs, kind.put(b), trans)), x)


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_cholesky_works_both_ways(kind, scipy_linalg, dtype, lower):
    rng = np.random.default_rng(3)
    a, b = definite(rng, (), 9, dtype), numbers(rng, (9,), dtype)
    half = np.where(np.tri(9) if lower else np.tri(9).T, a, 99)
    ours, theirs = gpusolve.cho_factor(kind.put(half), lower), scipy_linalg.cho_factor(half, lower)
    x = np.linalg.solve(a, b)
    assert_same(kind.get(ours[0]), scipy_linalg.cholesky(a, lower))
    assert_same(scipy_linalg.cho_solve((kind.get(ours[0]), ours[1]), b), x)
    assert_same(kind.get(gpusolve.cho_solve(ours, kind.put(b))), x)
    assert_same(kind.get(gpusolve.cho_solve(theirs, kind.put(b), a=half)), x)


def test_batches_work_both_ways():
    linalg = pytest.importorskip("scipy", minversion="1.16").linalg
    rng = np.random.default_rng(4)
    a, b = definite(rng, (2, 3), 4), numbers(rng, (2, 3, 4, 2))
    for method in ("lu", "cho"):
        for one, other in [(linalg, gpusolve), (gpusolve, linalg)]:
            x = getattr(other, f"{method}_solve")(getattr(one, f"{method}_factor")(a), b)
            assert_same(x, np.linalg.solve(a, b))


def test_a_solve_is_checked_where_the_matrix_is_known():
    a, b = general(np.random.default_rng(5), (), 6), np.ones(6)
    factors, original = gpusolve.lu_factor(a), a.copy()
    a[:] = np.eye(6)
    x, info = gpusolve.lu_solve(factors, b, full_output=True)
    assert info.status == Status.OK
    assert_same(x, np.linalg.solve(original, b))
    lu, piv = factors
    assert gpusolve.lu_solve((lu, piv), b, full_output=True)[1].status == Status.UNCHECKED
    assert gpusolve.lu_solve((lu, piv), b, a=original, full_output=True)[1].status == Status.OK
    with pytest.raises(gpusolve.LinAlgError):
        gpusolve.lu_solve((lu, piv), b, a=a)


def test_factors_repeated_by_strides():
    rng = np.random.default_rng(6)
    a, b = general(rng, (), 4), numbers(rng, (3, 4, 1))
    lu, piv = gpusolve.lu_factor(a)
    pair = np.broadcast_to(lu, (3, 4, 4)), np.broadcast_to(piv, (3, 4))
    assert_same(gpusolve.lu_solve(pair, b), np.linalg.inv(a) @ b)


def test_bad_factors(kind):
    lu, b = kind.put(np.eye(2)), kind.put(np.ones(2))
    for piv in ([1, 2], [0, -1], [0, 2**32 + 1]):
        with pytest.raises(gpusolve.LinAlgError, match="pivot outside 0 to n-1"):
            gpusolve.lu_solve((lu, kind.put(piv)), b)
    with pytest.raises(ValueError, match="piv has the shape"):
        gpusolve.lu_solve((lu, kind.put([0])), b)
    with pytest.raises(TypeError, match="not integers"):
        gpusolve.lu_solve((lu, b), b)
    with pytest.raises(ValueError, match="trans is 3"):
        gpusolve.lu_solve((lu, kind.put([0, 1])), b, 3)
    with pytest.raises(ValueError, match="a has the shape"):
        gpusolve.cho_solve((lu, True), b, a=np.eye(3))
    with pytest.raises(gpusolve.LinAlgError, match="not_positive_definite"):
        gpusolve.cho_factor(-lu)
