"""The least-squares machine, its kernel and its loss, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern

from livesvm._threads import Workers
from livesvm._undo import Undo
from livesvm.lssvm.kernel import Composite, Points, Terms
from livesvm.lssvm.learning import Lesson, Prior, flattened, learn, unflattened
from livesvm.lssvm.loss import Block, loss_and_gradient, room_for
from livesvm.lssvm.machine import LeastSquaresMachine


def some_kernel(random, numbers=3, categories=2):
    kernel = unflattened(random.uniform(0.2, 1, 2 * numbers + 2 * categories + 9), numbers, categories)
    return kernel._replace(terms=kernel.terms._replace(fading_time=40.0, offset_time=9.0, trend_time=3.0))


def some_points(random, count, numbers=3, categories=2):
    cells = random.integers(0, 3, (count, categories)).astype(float)
    return Points(random.normal(size=(count, numbers)), cells, random.uniform(0, 2, count).cumsum())


def plain_entries(kernel, left, right):
    terms = kernel.terms
    same = left.categories[:, None] == right.categories
    squares = (((left.numbers[:, None] - right.numbers) * kernel.scales) ** 2).sum(axis=2)
    distances = np.sqrt(squares + ~same @ kernel.category_scales**2)
    gaps = np.abs(left.times[:, None] - right.times)
    matern = lambda r: Matern(np.sqrt(3), nu=1.5)(r.reshape(-1, 1), [[0.0]]).reshape(r.shape)  # noqa: E731
    in_group = same[:, :, 0] if same.shape[2] else 1.0
    return (
        matern(distances) * (terms.lasting + terms.fading * np.exp(-gaps / terms.fading_time))
        + (left.numbers * kernel.linear) @ right.numbers.T
        + same @ kernel.category_offsets
        + (terms.offset + terms.group_offset * in_group) * np.exp(-gaps / terms.offset_time)
        + terms.trend * matern(gaps / terms.trend_time)
        + 1
    )


def plain_prediction(kernel, points, targets, queries):
    """The means and the variances."""
    matrix = plain_entries(kernel, points, points) + kernel.noise * np.eye(len(points))
    across = plain_entries(kernel, queries, points)
    explained = np.einsum("ij,ji->i", across, np.linalg.solve(matrix, across.T))
    own = plain_entries(kernel, queries, queries).diagonal()
    return across @ np.linalg.solve(matrix, targets), own + kernel.noise - explained


@pytest.mark.parametrize(("numbers", "categories"), [(3, 2), (1, 0), (0, 1), (0, 0)])
def test_entries(numbers, categories):
    random = np.random.default_rng(0)
    kernel = some_kernel(random, numbers, categories)
    left, right = (some_points(random, count, numbers, categories) for count in (5, 37))
    assert_allclose(kernel.block(left, right)[:, :37], plain_entries(kernel, left, right), atol=1e-7)
    assert_allclose(kernel.diagonal(right), plain_entries(kernel, right, right).diagonal())


@pytest.mark.parametrize("seed", range(4))
def test_after_any_changes_it_equals_a_direct_solution(seed):
    random = np.random.default_rng(seed)
    kernel, queries = some_kernel(random), some_points(random, 60)
    machine = LeastSquaresMachine(kernel, 3)
    points, targets = some_points(random, 400), random.normal(size=(400, 2))
    for _ in range(14):
        start = max(len(machine) - random.choice([0, 0, 1, 5, 140]), 0)
        stop = min(start + random.choice([0, 1, 3, 50, 200]), 400)
        targets[start:] = random.normal(size=targets[start:].shape)
        points.numbers[start + random.integers(8) :] += random.normal()
        machine.replace_from(start, points.part(slice(start, stop)), targets[start:stop], Undo())
        means, variances = plain_prediction(kernel, points.part(slice(stop)), targets[:stop], queries)
        assert_allclose(machine.predict(queries, Workers(2)), means, atol=1e-4)
        assert_allclose(machine.variances(queries, Workers(2)), variances, rtol=1e-4)


@pytest.mark.parametrize("gap", [0, 4])
def test_errors_are_those_of_models_that_had_only_the_earlier_rows(gap):
    random = np.random.default_rng(0)
    kernel, points, targets = some_kernel(random), some_points(random, 140), random.normal(size=(140, 1))
    machine = LeastSquaresMachine(kernel, gap)
    machine.replace_from(0, points, targets, Undo())
    rows = np.arange(120, 140)
    for row, error, variance in zip(rows, *machine.errors(rows - gap), strict=True):
        known = slice(row - gap)
        mean, expected = plain_prediction(kernel, points.part(known), targets[known], points.part([row]))
        assert_allclose([*error, variance], [*(targets[row] - mean[0]), *expected], atol=1e-5)


@pytest.mark.parametrize("start", [0, 100, 128, 150])
def test_a_change_can_be_taken_back(start):
    random = np.random.default_rng(0)
    kernel, points, others = some_kernel(random), some_points(random, 160), some_points(random, 90)
    targets = random.normal(size=(160, 1))
    machine, untouched = LeastSquaresMachine(kernel, 0), LeastSquaresMachine(kernel, 0)
    for each in (machine, untouched):
        each.replace_from(0, points.part(slice(150)), targets[:150], Undo())
    machine.replace_from(start, others, targets[:90], undo := Undo())
    undo.roll_back()
    for each in (machine, untouched):
        each.replace_from(150, points.part(slice(150, None)), targets[150:], Undo())
    assert_array_equal(machine.coefs, untouched.coefs)


def test_the_plain_loss_is_the_marginal_likelihood():
    random = np.random.default_rng(0)
    kernel, points, targets = some_kernel(random), some_points(random, 30), random.normal(size=30)
    loss, _ = loss_and_gradient(kernel, Block(points, targets[:, None], np.arange(30)), 0.0, room_for(30))
    density = multivariate_normal(cov=plain_entries(kernel, points, points) + kernel.noise * np.eye(30))
    assert loss + 15 * np.log(2 * np.pi) == pytest.approx(-density.logpdf(targets), abs=1e-4)


@pytest.mark.parametrize(("gap", "squared_share", "outputs"), [(0, 0.0, 1), (3, 0.9, 1), (2, 0.5, 3)])
def test_the_gradient_is_the_slope_of_the_loss(gap, squared_share, outputs):
    random = np.random.default_rng(0)
    kernel = some_kernel(random)
    block = Block(some_points(random, 41), random.normal(size=(41, outputs)), np.maximum(np.arange(41) - gap, 0))
    flat = flattened(kernel)

    def loss(change):
        return loss_and_gradient(unflattened(flat * np.exp(change), 3, 2), block, squared_share, room_for(41))

    slopes = [(loss(step)[0] - loss(-step)[0]) / 2e-5 for step in 1e-5 * np.eye(len(flat))]
    assert_allclose(flattened(loss(0.0)[1]), slopes, atol=1e-4)


def test_learning_finds_the_input_that_matters_and_the_noise():
    random = np.random.default_rng(0)
    points = some_points(random, 300, 6, 0)
    targets = np.sin(2 * points.numbers[:, :1]) + random.normal(0, 0.1, (300, 1))
    nothing = np.empty(0)
    start = Composite(np.full(6, 0.3), np.full(6, 0.01), nothing, nothing, Terms(0.5, 0, 1, 0, 0, 1, 0, 1), 0.1)
    kernel = learn(Lesson(start, Prior(), nothing, [Block(points, targets, np.arange(300))], 0.0, 30))
    assert kernel.scales[0] > 10 * kernel.scales[1:].max()
    assert kernel.noise == pytest.approx(0.01, rel=0.25)
