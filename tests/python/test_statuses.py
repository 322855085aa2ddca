"""Failures, and what `info` says."""

import pickle

import numpy as np
import pytest
from kinds import assert_same, definite, hilbert, numbers, numpy_solve

import gpusolve
from gpusolve import FactorType, Status


def test_a_status_compares_with_an_array_that_takes_only_plain_ints():
    class Strict:
        def __array_ufunc__(self, ufunc, method, *inputs):
            return ufunc(np.array([0, 4]), inputs[1]) if type(inputs[1]) is int else NotImplemented

    assert list(np.equal(Strict(), Status.SINGULAR)) == [False, True]


def test_a_failure_raises_and_spoils_no_neighbour(kind):
    a = np.tile(np.eye(3), (2, 3, 1, 1))
    a[1, 0, 2, 2], a[1, 2, 0, 1] = 0, np.inf
    message = r"2 of 6 systems failed; system \[1, 0\] is singular"
    with pytest.raises(np.linalg.LinAlgError, match=message) as raised:
        gpusolve.solve(kind.put(a), kind.put([1.0, 2, 3]))
    assert isinstance(raised.value, gpusolve.LinAlgError)
    status, x = kind.get(raised.value.info.status), kind.get(raised.value.x)
    assert status.tolist() == [[0, 0, 0], [Status.SINGULAR, 0, Status.NON_FINITE]]
    assert (x[status == 0] == [1, 2, 3]).all() and np.isnan(x[status != 0]).all()


def test_a_failure_at_the_end_of_a_long_batch(kind):
    a = np.ones((70000, 1, 1))
    a[-1] = 0
    with pytest.raises(gpusolve.LinAlgError, match=r"1 of 70000 .* \[69999\]"):
        gpusolve.inv(kind.put(a))


@pytest.mark.parametrize("function", ["solve", "inv", "slogdet", "lu_factor"])
def test_ill_conditioned_is_never_quiet(kind, function):
    arguments = [kind.put(hilbert(14)), kind.put(np.ones(14))][: 1 + (function == "solve")]
    with pytest.raises(gpusolve.LinAlgError, match="the system is ill_conditioned"):
        getattr(gpusolve, function)(*arguments)
    _, info = getattr(gpusolve, function)(*arguments, full_output=True)
    assert info.status == Status.ILL_CONDITIONED


def test_the_measures(kind):
    a = np.array([np.eye(8), hilbert(8), np.zeros((8, 8))])
    _, info = gpusolve.solve(kind.put(a), kind.put(np.ones(8)), full_output=True, condition=True)
    balanced = a[1] / a[1].sum(axis=1, keepdims=True)
    assert kind.get(info.status).tolist() == [0, 0, Status.SINGULAR]
    assert kind.get(info.rcond) == pytest.approx([1, 1 / np.linalg.cond(balanced, np.inf), 0], 0.5)
    assert kind.get(info.backward_error)[0] == 0 and kind.get(info.backward_error)[1] < 1e-15
    assert kind.get(info.error)[0] < 1e-14 and 0 < kind.get(info.error)[1] <= 1e-6
    assert kind.get(info.refinements)[0] == 0 and kind.get(info.refinements)[1] > 0
    assert "rcond=" in repr(info)


def test_info_tells_which_factors_were_used(kind):
    a = np.array([np.eye(8) + hilbert(8), hilbert(8), 1e200 * np.eye(8)])
    b = np.ones(8)
    same, single = FactorType.SAME, FactorType.SINGLE
    for assume_a in ("gen", "pos"):
        options = {"assume_a": assume_a, "factor_type": "single", "full_output": True}
        x, info = gpusolve.solve(kind.put(a), kind.put(b), **options)
        assert kind.get(info.factors_used).tolist() == [single, same, single]
        assert kind.get(info.status).tolist() == [0, 0, 0]
        assert kind.get(x)[0] == pytest.approx(np.linalg.solve(a[0], b), rel=1e-14)
        _, info = gpusolve.inv([kind.put(a[1]), kind.put(a[0, :3, :3])], **options)
        assert kind.get(info.factors_used).tolist() == [same, single]
    _, info = gpusolve.solve(kind.put(a), kind.put(b), factor_type="same", full_output=True)
    assert kind.get(info.factors_used).tolist() == [same] * 3
    with pytest.raises(ValueError, match="factor_type is 'half'"):
        gpusolve.solve(a, b, factor_type="half")


def test_info_has_the_shape_of_the_batch(kind):
    for batch in [(), (0,), (2, 1, 3)]:
        _, info = gpusolve.inv(kind.put(np.ones((*batch, 1, 1))), full_output=True)
        for name in ("status", "refinements", "backward_error", "rcond", "error", "factors_used"):
            assert kind.get(getattr(info, name)).shape == batch


def test_slogdet_of_a_singular_matrix_is_an_answer(kind):
    sign, logabsdet = gpusolve.slogdet(kind.put([np.ones((2, 2)), [[0, 1e300], [1e300, 0]]]))
    assert kind.get(sign).tolist() == [0, -1]
    assert kind.get(logabsdet).tolist() == [-np.inf, pytest.approx(600 * np.log(10))]
    with pytest.raises(gpusolve.LinAlgError, match="non_finite"):
        gpusolve.slogdet(kind.put([[np.nan]]))


@pytest.mark.parametrize("n", [3, 40])
def test_a_shared_matrix(kind, n):
    rng = np.random.default_rng(n)
    a, b = definite(rng, (), n), numbers(rng, (3, n, 1))
    b[1, 0] = np.nan
    for assume_a in ("gen", "pos"):
        x, info = gpusolve.solve(kind.put(a), kind.put(b), assume_a=assume_a, full_output=True)
        assert kind.get(info.status).tolist() == [0, Status.NON_FINITE, 0]
        assert_same(kind.get(x)[::2], numpy_solve(a, b[::2]))
    for bad, assume_a, status in [
        (-a, "pos", Status.NOT_POSITIVE_DEFINITE),
        (a + np.tri(n, k=-1).T, "pos", Status.NOT_POSITIVE_DEFINITE),
        (np.ones((n, n)), "gen", Status.SINGULAR),
        (a * np.inf, "gen", Status.NON_FINITE),
    ]:
        with pytest.raises(gpusolve.LinAlgError, match=status.name.lower()) as raised:
            gpusolve.solve(kind.put(bad), kind.put(b[::2]), assume_a=assume_a)
        assert kind.get(raised.value.info.status).tolist() == [status, status]
        assert np.isnan(kind.get(raised.value.x)).all()


def test_subnormal_numbers_are_not_flushed(kind):
    x = gpusolve.solve(kind.put([[2.0**-500]]), kind.put([2.0**-1030]), full_output=True)[0]
    assert kind.get(x).tolist() == [2.0**-530]


def test_a_failure_in_a_list(kind):
    with pytest.raises(gpusolve.LinAlgError, match=r"system \[1\] is singular") as raised:
        gpusolve.inv([kind.put(2 * np.eye(3)), kind.put(np.ones((2, 2)))])
    assert_same(kind.get(raised.value.x[0]), np.eye(3) / 2)


def test_results_cross_processes():
    with pytest.raises(gpusolve.LinAlgError) as raised:
        gpusolve.solve(np.ones((2, 2)), np.ones(2))
    error = pickle.loads(pickle.dumps(raised.value))
    assert str(error) == str(raised.value)
    assert error.info.status == Status.SINGULAR and error.x.shape == (2,)
    factors = pickle.loads(pickle.dumps(gpusolve.lu_factor(hilbert(3))))
    assert gpusolve.lu_solve(factors, np.ones(3), full_output=True)[1].status == Status.OK
