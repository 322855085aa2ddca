"""Seeded comparisons with NumPy, over shapes, strides and types."""

import itertools
import os

import numpy as np
import pytest
from kinds import TYPES, assert_same, definite, general, numbers, numpy_solve

import gpusolve

SEED = int(os.environ.get("GPUSOLVE_TEST_SEED", "1"))
ROUNDS = 10 if os.environ.get("GPUSOLVE_TEST_FULL") else 1


def laid_out(rng, kind, array):
    """The same numbers, with the axes in any order in memory, and with gaps and reversals."""
    if not kind.has_views or array.size == 0 or rng.random() < 0.2:
        return kind.put(array)
    order = rng.permutation(array.ndim)
    choices = [1, 1, 1, 2] + [-1] * (not hasattr(kind, "torch"))
    steps = [int(step) for step in rng.choice(choices, array.ndim)]
    turned = array.transpose(order)
    pads = rng.integers(0, 2, array.ndim)
    cuts = tuple(slice(int(pad), None) for pad in pads)
    strided = tuple(slice(None, None, step) for step in steps)
    room = np.full(np.array(turned.shape) * np.abs(steps) + pads, np.nan, array.dtype)
    room[cuts][strided] = turned
    view = kind.put(room)[cuts][strided]
    back = [int(axis) for axis in np.argsort(order)]
    return view.permute(back) if hasattr(kind, "torch") else view.transpose(back)


def part_of(rng, batch):
    """A shape that broadcasts to the batch."""
    shape = tuple(1 if rng.random() < 0.3 else extent for extent in batch)
    return shape[rng.integers(len(shape) + 1) :] if rng.random() < 0.4 else shape


def random_cases(kind):
    rng = np.random.default_rng(SEED)
    for _ in range(ROUNDS * (200 if kind.has_views else 12)):
        batch = tuple(rng.choice([0, 1, 2, 2, 3, 3, 3, 5, 5], rng.integers(4)))
        n = int(rng.choice([0, 1, 2, 3, 4, 7, 8, 17, 33, 70]))
        assume_a = rng.choice(["gen", "pos"])
        make = general if assume_a == "gen" else definite
        yield rng, batch, n, assume_a, make(rng, part_of(rng, batch), n, rng.choice(TYPES))


def test_solve(kind):
    for rng, batch, n, assume_a, a in random_cases(kind):
        columns = int(rng.choice([0, 1, 1, 2, 5, 9]))
        shape = (n,) if rng.random() < 0.2 else (*part_of(rng, batch), n, columns)
        b = numbers(rng, shape, a.dtype if rng.random() < 0.7 else rng.choice(TYPES))
        given = laid_out(rng, kind, a), laid_out(rng, kind, b)
        x = gpusolve.solve(*given, assume_a=assume_a)
        assert_same(kind.get(x), numpy_solve(a, b))
        assert np.array_equal(kind.get(given[0]), a) and np.array_equal(kind.get(given[1]), b)


def test_inv(kind):
    for rng, _, _, assume_a, a in random_cases(kind):
        x = gpusolve.inv(laid_out(rng, kind, a), assume_a=assume_a)
        assert_same(kind.get(x), np.linalg.inv(a))


def test_slogdet(kind):
    for rng, _, _, assume_a, a in random_cases(kind):
        result = gpusolve.slogdet(laid_out(rng, kind, a), assume_a=assume_a)
        sign, logabsdet = np.linalg.slogdet(a)
        assert_same(kind.get(result.sign), sign)
        one = logabsdet.dtype.type(1)
        assert_same(kind.get(result.logabsdet) + one, logabsdet + one)


def test_solve_from_factors(kind):
    for rng, batch, n, assume_a, a in random_cases(kind):
        b = numbers(rng, (*part_of(rng, batch), n, int(rng.choice([1, 3]))), a.dtype)
        if assume_a == "gen":
            pair, solve = gpusolve.lu_factor(laid_out(rng, kind, a)), gpusolve.lu_solve
        else:
            pair = gpusolve.cho_factor(laid_out(rng, kind, a), rng.random() < 0.5)
            solve = gpusolve.cho_solve
        if rng.random() < 0.5:
            pair = laid_out(rng, kind, kind.get(pair[0])), pair[1]
        assert_same(kind.get(solve(pair, laid_out(rng, kind, b))), numpy_solve(a, b))


def test_lists_of_mixed_sizes(kind):
    rng = np.random.default_rng(SEED)
    sizes = [3, 0, 1, 40, 8] if kind.has_views else [3, 8]
    for dtype, assume_a in zip(TYPES, ["gen", "pos", "pos", "gen"], strict=True):
        a = [(general if assume_a == "gen" else definite)(rng, (), n, dtype) for n in sizes]
        b = [numbers(rng, (n,) if n % 2 else (n, 3), dtype) for n in sizes]
        given_a, given_b = ([laid_out(rng, kind, array) for array in side] for side in (a, b))
        xs, info = gpusolve.solve(given_a, given_b, assume_a=assume_a, full_output=True)
        inverses = gpusolve.inv(given_a, assume_a=assume_a)
        signs, logs = map(kind.get, gpusolve.slogdet(given_a, assume_a=assume_a))
        assert kind.get(info.status).tolist() == [0] * len(sizes)
        assert kind.get(info.error).max() < 1e-2
        for i, matrix in enumerate(a):
            assert_same(kind.get(xs[i]), numpy_solve(matrix, b[i]))
            assert_same(kind.get(inverses[i]), np.linalg.inv(matrix))
            np.testing.assert_allclose((signs[i], logs[i]), np.linalg.slogdet(matrix), atol=1e-3)


def test_a_list_of_matrices_with_one_b_is_a_batch(kind):
    a, b = general(np.random.default_rng(SEED), (2,), 3), [1.0, 2, 3]
    matrices = [kind.put(matrix) for matrix in a]
    for side in (b, kind.put(b)):
        assert_same(kind.get(gpusolve.solve(matrices, side)), numpy_solve(a, np.array(b)))
    with pytest.raises(ValueError, match="b must be a list"):
        gpusolve.solve([matrices[0], kind.put(np.eye(2))], kind.put(b))


def test_types_are_promoted(kind):
    names = ["bool", "uint8", "int64", *TYPES] if kind.has_views else ["int32", "float32"]
    for of_a, of_b in itertools.product(names, repeat=2):
        a, b = np.array([[1, 1], [0, 1]], of_a), np.array([0, 1], of_b)
        assert_same(kind.get(gpusolve.solve(kind.put(a), kind.put(b))), np.linalg.solve(a, b))
    with pytest.raises(TypeError, match="float16"):
        gpusolve.inv(kind.put(np.eye(2, dtype="float16")))


def test_lists_and_numpy_arrays_join_the_other_kind(kind):
    a = np.array([[0.0, 2], [-3, 0]])
    assert_same(kind.get(gpusolve.solve(kind.put(a), [1, -4])), [4 / 3, 1 / 2])
    assert_same(kind.get(gpusolve.solve(a.astype(">f8"), kind.put([1.0, -4]))), [4 / 3, 1 / 2])


def test_one_triangle(kind):
    rng = np.random.default_rng(SEED)
    a, b = definite(rng, (3,), 5, "complex128"), numbers(rng, (5,), "complex128")
    for lower in (True, False):
        half = kind.put(np.where(np.tri(5) if lower else np.tri(5).T, a, np.nan))
        x = gpusolve.solve(half, kind.put(b), assume_a="pos", lower=lower)
        assert_same(kind.get(x), numpy_solve(a, b))
        assert_same(kind.get(gpusolve.inv(half, assume_a="pos", lower=lower)), np.linalg.inv(a))


def test_awkward_numpy_arrays():
    rng = np.random.default_rng(SEED)
    a, b = general(rng, (4,), 3), numbers(rng, (4, 3, 2))
    packed = np.zeros(a.shape, [("flag", "u1"), ("value", "f8")])
    packed["value"] = a
    unaligned = np.frombuffer(b"?" + a.tobytes(), offset=1).reshape(a.shape)
    read_only = np.frombuffer(a.tobytes()).reshape(a.shape)
    for given in (packed["value"], unaligned, read_only, a.astype(">f8"), a.tolist(), list(a)):
        assert_same(gpusolve.solve(given, b), np.linalg.solve(a, b))
    repeated = np.broadcast_to(a[0], a.shape), np.broadcast_to(b[0, :1, :1], b.shape)
    assert_same(gpusolve.solve(*repeated), np.linalg.solve(*repeated))
    windows = np.lib.stride_tricks.sliding_window_view(a[0].ravel(), 3)[:3]
    assert_same(gpusolve.solve(windows, windows), np.eye(3))
    assert_same(gpusolve.solve(list(a[0]), b[0]), np.linalg.solve(a[0], b[0]))
    assert gpusolve.solve([], []) == gpusolve.inv([]) == []


def test_results_are_laid_out_as_numpys():
    a = general(np.random.default_rng(SEED), (2,), 3)
    assert gpusolve.inv(a).flags.c_contiguous and gpusolve.inv(a).flags.owndata
    assert [type(value) for value in gpusolve.slogdet(a[0])] == [np.float64, np.float64]


@pytest.mark.parametrize(
    ("a", "b", "error", "words"),
    [
        ((3,), (3,), np.linalg.LinAlgError, "square"),
        ((), (3,), np.linalg.LinAlgError, "square"),
        ((3, 2), (3,), np.linalg.LinAlgError, "square"),
        ((3, 3), (), ValueError, "b has the shape"),
        ((3, 3), (2,), ValueError, "b has the shape"),
        ((5, 3, 3), (5, 3), ValueError, r"b\[\.\.\., None\]"),
        ((5, 3, 3), (4, 3, 1), ValueError, "do not broadcast"),
        ((40, 40), (4, 3, 1), ValueError, "b has the shape"),
    ],
)
def test_bad_shapes(a, b, error, words):
    with pytest.raises(error, match=words):
        gpusolve.solve(np.ones(a), np.ones(b))


def test_bad_arguments():
    one = np.eye(2)
    with pytest.raises(ValueError, match="assume_a is 'sym'"):
        gpusolve.solve(one, one, assume_a="sym")
    with pytest.raises(ValueError, match="backend is 'tpu'"):
        gpusolve.inv(one, backend="tpu")
    with pytest.raises(ValueError, match="2 matrices, but b has 1"):
        gpusolve.solve([one, one], [one])
    with pytest.raises(ValueError, match="system 1: b has the shape"):
        gpusolve.solve([one, np.eye(3)], [one, one])
    with pytest.raises(np.linalg.LinAlgError, match="system 1: a has the shape"):
        gpusolve.inv([one, np.ones((2, 3))])
    for b in (None, "text", np.ones(2, np.longdouble)):
        with pytest.raises(TypeError, match="cannot be solved"):
            gpusolve.solve(one, b)
