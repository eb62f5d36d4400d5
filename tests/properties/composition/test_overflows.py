"""An outlier overflows in many ordinary runs. Code that then gives NaN on one input alone has no bound."""

import math
from functools import partial

import numpy as np
import pytest
from scipy import special

ROWS = np.array([[0.5, 1.0], [-1.0, 0.2], [0.3, -0.4]])
OUTLIER = [1500.0, 0.0]
PAIRS = {"added": (ROWS, np.vstack([ROWS, OUTLIER])), "replaced": (ROWS, np.vstack([OUTLIER, ROWS[1:]]))}


def descent(rows, rng, link):
    w = np.zeros(2)
    for _ in range(4):
        g = link(rows @ w)[:, None] * rows
        g = g / np.maximum(1, np.linalg.norm(g, axis=1, keepdims=True))
        w = w - 0.1 * (g.sum(axis=0) + rng.normal(0, 8, 2))
    return w


def shares(z, shift):
    distances = (z[:, None] - np.array([-1.0, 1.0])) ** 2
    weights = np.exp(shift(distances))
    return (weights / weights.sum(axis=1, keepdims=True))[:, 0]


UNSAFE = [
    lambda z: np.exp(z) / (1 + np.exp(z)),
    lambda z: np.exp(z) - 1,
    lambda z: np.expm1(z),
    lambda z: 2.0**z,
    lambda z: np.tanh(np.exp(z) - np.exp(z + 1)),
    lambda z: np.tanh(np.exp(z) * np.exp(-z)),
    lambda z: np.tanh(np.exp(z) * (z < 0)),
    lambda z: np.log(1 + np.exp(z)),
    lambda z: np.exp(np.minimum(z, 705)),
    lambda z: np.tanh(special.expit(z) / special.expit(z - 1)),
    lambda z: np.array([1 / (1 + math.exp(-each)) for each in z]),
    partial(shares, shift=lambda d: -d),
    partial(shares, shift=lambda d: d.max(axis=1, keepdims=True) - d),
    partial(shares, shift=lambda d: -d - d.min(axis=1, keepdims=True)),
]
SAFE = [
    lambda z: 1 / (1 + np.exp(-z)),
    lambda z: special.expit(z),
    lambda z: np.minimum(np.exp(z), 5),
    lambda z: np.exp(np.clip(z, -30, 30)) / (1 + np.exp(np.clip(z, -30, 30))),
    lambda z: np.logaddexp(0, z),
    lambda z: special.softmax(np.column_stack([z, -z]), axis=1)[:, 0],
    partial(shares, shift=lambda d: d.min(axis=1, keepdims=True) - d),
    partial(shares, shift=lambda d: -2 * (d - d.min(axis=1)[:, None])),
]


def breaks(mechanism, rows):
    rng = np.random.default_rng(0)
    try:
        with np.errstate(all="ignore"):
            return any(np.isnan(mechanism(rows, rng)).any() for _ in range(40))
    except OverflowError:
        return True


@pytest.mark.parametrize("pair", PAIRS)
@pytest.mark.parametrize("link", UNSAFE)
def test_what_an_outlier_turns_into_nan_is_refused_before_any_trial(link, pair, outcome):
    mechanism = partial(descent, link=link)
    assert [breaks(mechanism, rows) for rows in PAIRS[pair]] == [False, True]
    found = outcome(mechanism, PAIRS[pair], 1e-6)
    assert found.account is None and "plain numbers" not in found.trouble


@pytest.mark.parametrize(("pair", "moved"), [("added", 1), ("replaced", 2)])
@pytest.mark.parametrize("link", SAFE)
def test_what_stays_finite_is_certified(link, pair, moved, outcome):
    mechanism = partial(descent, link=link)
    assert not breaks(mechanism, PAIRS[pair][1])
    found = outcome(mechanism, PAIRS[pair], 1e-6)
    assert found.account and found.account.rho <= 4 * moved**2 / 128 + 1e-9, found.trouble


def outside_the_group(rows, rng):
    w = 0.0
    for _ in range(10):
        p = np.exp(w * rows[:, 0]) / (1 + np.exp(w * rows[:, 0]))
        w -= 0.05 * ((np.clip(p - 1, -1, 1) * (rows[:, 1] != 0)).sum() + rng.laplace(scale=20))
    return w


def normalised(rows, rng):
    w = np.zeros(2)
    for _ in range(10):
        g = rows / (1 + np.exp(np.clip(rows @ w, -500, 500)))[:, None]
        w = w - 0.02 * ((g / np.linalg.norm(g, axis=1, keepdims=True)).sum(axis=0) + rng.laplace(0, 20, 2))
    return w


def smooth_median(values, rng):
    middle = 500.0
    for _ in range(10):
        middle += 3 * (sum(1 / (1 + math.exp(middle - each)) for each in values) - 1 + rng.laplace(scale=10))
    return middle


def in_logarithms(rows, rng):
    w = np.zeros(2)
    for _ in range(10):
        w = w + 6 * (np.clip(rows * np.exp(w), 0, 0.5).sum(axis=0) + rng.laplace(scale=20, size=2))
    return w


@pytest.mark.parametrize(
    ("mechanism", "pair"),
    [
        (outside_the_group, (np.vstack([ROWS, [1.0, 0.0]]), np.vstack([ROWS, OUTLIER]))),
        (normalised, PAIRS["added"]),
        (smooth_median, ([480.0, 510.0], [480.0, -70.0])),
        (in_logarithms, PAIRS["added"]),
    ],
)
def test_other_ways_to_fail_on_one_input(mechanism, pair, outcome):
    assert [breaks(mechanism, rows) for rows in pair] == [False, True]
    assert outcome(mechanism, pair).account is None


@pytest.mark.parametrize(("count", "certified"), [(2579.0, False), (1000.0, True)])
def test_weights_with_no_largest_taken_off_must_be_far_from_overflow(count, certified, outcome):
    """The second round's exponent is 0.275 of the count, and floats end at 709.78."""

    def selection(counts, rng):
        guess = 0.0
        for _ in range(2):
            weights = np.exp(0.25 * np.abs(counts - guess))
            guess -= 0.1 * (counts[rng.choice(2, p=weights / weights.sum())] + rng.laplace(scale=4))
        return guess

    found = outcome(selection, (np.array([count, 40]), np.array([count + 1, 40])))
    assert (found.account is not None) == certified, found.trouble


NEAR = np.array([7.0, 5, 3]), np.array([8.0, 5, 3])


def caught(x, rng):
    w = abs(rng.laplace(0, 200))
    try:
        math.exp(w + x[0])
    except OverflowError:
        return w, True
    return w, False


def of_a_difference(x, rng):
    weights = np.exp(x + (abs(rng.laplace(0, 300)) - abs(rng.laplace(0, 300))))
    return rng.choice(3, p=weights / weights.sum())


def too_few_left(x, rng):
    scores = x + np.abs(rng.laplace(0, 300, size=3))
    weights = np.exp(scores - scores.max())
    return rng.choice(3, 2, replace=False, p=weights / weights.sum())


@pytest.mark.parametrize("mechanism", [caught, of_a_difference, too_few_left])
def test_an_overflow_that_is_caught_or_that_equal_noise_would_cancel(mechanism, outcome):
    assert "overflow" in outcome(mechanism, NEAR).trouble


@pytest.mark.parametrize(("rate", "certified"), [(0.01, True), (-0.01, False)])
def test_the_root_of_adams_second_moment(rate, certified, bound):
    def adam(rows, rng):
        w = second = np.zeros(2)
        for _ in range(4):
            gradient = np.clip(w - rows, -1, 1).sum(0) + rng.laplace(scale=8, size=2)
            second = 0.99 * second + rate * gradient * gradient
            w = w - 0.1 * gradient / (np.sqrt(second) + 1e-8)
        return w

    rows = np.arange(8.0).reshape(4, 2)
    assert bound(adam, (rows, rows[:3])) == pytest.approx(1 if certified else math.inf)


def weights_of_an_array(scores, top):
    return np.exp(scores - scores.max() if top else scores)


def weights_of_a_list(scores, top):
    scores = list(scores)
    best = max(scores)
    return np.array([math.exp((score - best) if top else score) for score in scores])


def weights_in_three_factors(scores, top):
    third = np.exp((scores - scores.max() if top else scores) / 3)
    return third * third * third


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("top", [False, True])
@pytest.mark.parametrize("weigh", [weights_of_an_array, weights_of_a_list, weights_in_three_factors])
def test_weights_that_all_underflow_on_one_input(weigh, top, bound):
    def mechanism(count, rng):
        start = rng.integers(1000)
        weights = weigh(-np.abs(count - (start + np.arange(2.0))), top)
        return start, rng.choice(2, p=weights / weights.sum())

    totals = [weigh(-np.abs(count - np.arange(2.0)), top).sum() for count in (746, 747)]
    assert totals[0] > 0 and (totals[1] > 0) == top
    assert (bound(mechanism, (746.0, 747.0)) < math.inf) == top


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_score_that_is_a_largest_error_can_underflow_too(bound):
    def weigh(count, start):
        return np.exp(-np.abs(count - (start + np.arange(4.0).reshape(2, 2))).max(axis=1))

    def mechanism(count, rng):
        weights = weigh(count, rng.integers(1000))
        return rng.choice(2, p=weights / weights.sum())

    assert weigh(747, 0).sum() > 0 == weigh(748, 0).sum()
    assert bound(mechanism, (747.0, 748.0)) == math.inf


def softened(scores):
    return np.exp(scores - scores.max())


LEFT = np.array([False, True])
# Each has a largest weight of about e⁻ᵈ, where d is how far the count lies from a candidate.
VANISHING = {
    "mask": lambda d: softened(-d * LEFT) * LEFT,
    "where": lambda d: np.where(LEFT, softened(-d * LEFT), 0.0),
    "list": lambda d: np.array([w * left for w, left in zip(softened(-d * LEFT), (0, 1), strict=True)]),
    "quotient": lambda d: np.exp(-d / 2) / np.exp(d / 2),
    "power": lambda d: math.e**-d,
    "square": lambda d: np.exp(-d / 2) ** 2,
    "prior": lambda d: np.exp(-d / 2) * np.full(2, math.exp(-373)),
    "penalty": lambda d: np.exp((d - d.max()) - d),
    "scaled down": lambda d: np.exp(-d / 2) / math.exp(373),
    "the rest of a list": lambda d: np.array([math.exp(x - max(0 * d[0], -d[1])) for x in (-d[0], -d[1])]),
    "entries": lambda d: softened(-d * LEFT)[[1, 1]],
}


@pytest.mark.parametrize("weigh", VANISHING.values(), ids=VANISHING)
def test_weights_vanish_in_many_ways(weigh, bound, no_turns):
    def mechanism(count, rng):
        start = np.clip(rng.laplace(400, 0.01), 0, 800)
        weights = weigh(np.abs(count - start) + np.zeros(2))
        return start, rng.choice(2, p=weights / weights.sum())

    assert weigh(np.full(2, 740.0)).sum() > 0 == weigh(np.full(2, 750.0)).sum()
    assert bound(mechanism, (750.0, 751.0)) == math.inf


@pytest.mark.parametrize("name", ["mask", "where", "list", "quotient", "power", "square", "penalty"])
def test_the_same_weights_are_certified_where_they_cannot_vanish(name, bound):
    def mechanism(count, rng):
        start = np.clip(rng.laplace(5, 1), 0, 10)
        weights = VANISHING[name](np.abs(count - start) + np.zeros(2))
        return start, rng.choice(2, p=weights / weights.sum())

    assert bound(mechanism, (7.0, 8.0)) < math.inf


def choose(weights, rng, size=None):
    return rng.choice(len(weights), size, replace=False, p=weights / weights.sum())


def two_of_them(row, rng):
    return choose(softened(row / 2), rng, 2).tolist()


def with_a_prior(row, rng):
    return int(choose(np.full(3, 1e5) * np.exp(row), rng))


def in_total(row, rng):
    return int(choose(np.exp(row), rng))


def nearest_the_mean(row, rng):
    mean = row.mean() + rng.laplace()
    return mean, int(choose(np.exp(-1.617 * np.abs(row - mean)), rng))


def by_pythons_exp(row, rng):
    mean = row.mean() + rng.laplace()
    weights = np.array([math.exp(entry - mean) for entry in row])
    return mean, int(choose(weights, rng))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("step", "row", "other"),
    [
        (two_of_them, [1500, 10, 3], [1501, 10, 3]),
        (with_a_prior, [698, 10, 3], [699, 10, 3]),
        (in_total, [708.5, 708.5, 708.5], [708.5, 709, 708.5]),
        (nearest_the_mean, [1400, 10, 3], [1400, 11, 3]),
        (by_pythons_exp, [1064, 0, 0], [1065, 0, 0]),
    ],
)
def test_weights_that_leave_the_floats_for_one_row_in_many(step, row, other, bound):
    def mechanism(table, rng):
        return step(table[rng.integers(200)], rng)

    def fails(row, seed):
        try:
            step(np.array(row, float), np.random.default_rng(seed))
        except (ValueError, OverflowError):
            return True
        return False

    assert any(fails(row, seed) != fails(other, seed) for seed in range(20))
    usual = [[1.0, 2.0, 3.0]] * 199
    assert bound(mechanism, (np.array([*usual, row]), np.array([*usual, other]))) == math.inf
    assert bound(mechanism, (np.array([*usual, [7, 1, 0]]), np.array([*usual, [8, 1, 0]]))) < math.inf


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("sign", "scale"), [(1, np.multiply), (-1, np.divide)])
@pytest.mark.parametrize(("top", "certified"), [(800, False), (80, True)])
def test_a_public_factor_that_leaves_the_floats(sign, scale, top, certified, bound):
    def mechanism(rows, rng):
        factor = np.exp(sign * rng.choice([1.0, top], p=[0.9999, 0.0001]))
        return np.clip(scale(rows, factor), -1, 1).sum() + rng.laplace()

    assert np.isnan(scale(0.0, np.exp(sign * top))) != certified
    assert (bound(mechanism, (np.array([0.1, 0.2]), np.array([0.1, 0.2, 0]))) < math.inf) == certified


COUNTS = np.array([1.0, 2, 3, 2, 1, 4, 2, 3])
WITH_A_ZERO = COUNTS, np.append(COUNTS, 0)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("least", "certified"), [(0.01, False), (2, True)])
def test_a_descent_that_diverges_for_a_small_noisy_count(least, certified, bound):
    def mechanism(rows, rng):
        rate, w = 1 / max(len(rows) + rng.laplace(scale=2), least), 0.0
        for _ in range(200):
            w = (1 - rate) * w - rate * (np.clip(rows * w - 1, -1, 1).sum() + rng.laplace(scale=100))
        return w

    seed = next(seed for seed in range(9999) if np.random.default_rng(seed).laplace(scale=2) < -9)
    without, with_it = (mechanism(rows, np.random.default_rng(seed)) for rows in WITH_A_ZERO)
    assert not np.isnan(without) and np.isnan(with_it) != certified
    assert (bound(mechanism, WITH_A_ZERO) < math.inf) == certified


CENTRES = {
    "quotient": lambda total, count: total / count,
    "above 0": lambda total, count: total / count if count > 0 else 0.0,
    "floor": lambda total, count: total / max(count, 1e-3),
    "product": lambda total, count: np.ones((4, 2)) @ (np.array([total, 1]) / count),
    "floored product": lambda total, count: np.ones((4, 2)) @ (np.array([total, 1]) / max(count, 1e-3)),
    "solved": lambda total, count: np.linalg.solve(np.array([[count]]), np.array([total])),
}


@pytest.mark.parametrize("top", [False, True])
@pytest.mark.parametrize("centre", CENTRES.values(), ids=CENTRES)
def test_scores_from_a_quotient_of_noisy_values(centre, top, bound):
    def weigh(rows, middle):
        scores = -np.abs(np.histogram(rows, bins=[0, 1, 2, 3, 5])[0] - middle)
        return np.exp(scores - scores.max() if top else scores)

    def mechanism(rows, rng):
        total = np.clip(rows, 0, 5).sum() + rng.laplace(scale=10)
        middle = np.asarray(centre(total, len(rows) + rng.laplace(scale=2)), float).reshape(-1)[0]
        return total, int(choose(weigh(rows, float(middle)), rng))

    assert weigh(COUNTS, centre(18.0, 0.001)).any() == top
    assert (bound(mechanism, WITH_A_ZERO) < math.inf) == top


def length(vectors, order=2):
    return np.linalg.norm(vectors, order, axis=1, keepdims=True)


def reciprocal(sizes):
    return np.where(sizes > 0, 1 / sizes, 0)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("normalised", "certified"),
    [
        (lambda g: g / (length(g) + 1e-12), True),
        (lambda g: g * np.minimum(1, 1 / (length(g) + 1e-300)), True),
        (lambda g: g / (length(g, 1) + 1e-300), True),
        (lambda g: g / (length(g) + 1e-300), False),
        (lambda g: g / np.maximum(length(g), np.finfo(float).tiny), False),
        (lambda g: g * reciprocal(length(g, 1)), False),
        (lambda g: np.clip(g * reciprocal(length(g, 1)), -1, 1), False),
    ],
)
def test_a_tiny_row_that_is_scaled_up(normalised, certified, bound):
    def mechanism(rows, rng):
        gradients = rows * special.expit(rows[:, :1] * rng.laplace())
        return normalised(gradients).sum(axis=0) + rng.normal(0, 8, 2)

    sizes = length(normalised(np.array([[1e-200, 0], [1e-310, 0]])))
    assert (sizes <= 1).all() == certified
    assert (bound(mechanism, (ROWS, np.vstack([ROWS, [3, 0]])), 1e-6) < math.inf) == certified


@pytest.mark.parametrize(("scale", "certified"), [(10, False), (0.1, True)])
def test_a_public_prior_that_may_be_tiny(scale, certified, bound):
    def weigh(counts, centre):
        return np.exp(-((np.arange(5) - centre) ** 2) / 2) / 2.5 * softened(counts / 2)

    def mechanism(counts, rng):
        centre = rng.laplace(2, scale)
        return centre, int(choose(weigh(counts, centre), rng))

    pair = np.array([3.0, 5, 9, 4, 2]), np.array([3.0, 5, 9, 4, 3])
    centres = 2 + scale * np.linspace(4, 4.1, 1000)
    assert all(weigh(pair[0], each).any() == weigh(pair[1], each).any() for each in centres) == certified
    assert (bound(mechanism, pair) < math.inf) == certified


@pytest.mark.parametrize("arrange", [np.sort, np.round])
@pytest.mark.parametrize(("end", "certified"), [(1000, False), (5, True)])
def test_candidates_whose_range_is_lost(arrange, end, certified, bound):
    def mechanism(count, rng):
        candidates = arrange(rng.uniform(0, end, size=20))
        return int(choose(np.exp(-np.abs(count - candidates)), rng))

    assert (np.exp(-np.abs(1 - np.full(20, end))).sum() > 0) == certified
    assert (bound(mechanism, (1.0, 2.0)) < math.inf) == certified


def test_a_square_that_wraps_round_for_one_row(bound):
    def mechanism(rows, rng):
        centre = np.sort(rng.integers(0, 3_000_100_000, size=2))[-1]
        return centre, np.minimum((rows - centre) ** 2, 1).sum() + rng.laplace()

    pair = np.array([0, 1]), np.array([0, 1, -37_000_500])
    assert [((rows - 3_000_050_000) ** 2).min() < 0 for rows in pair] == [False, True]
    assert bound(mechanism, pair) == math.inf


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("top", [100.0, 1.0])
@pytest.mark.parametrize(
    "pick",
    [
        lambda rng, top: rng.choice([*[0.01] * 50, top, *[0.1] * 50]),
        lambda rng, top: top ** (rng.uniform(-100, 1)) if top > 1 else rng.uniform(0, 1),
        lambda rng, top: np.array([*[0.01] * 99, top])[rng.integers(100)],
    ],
)
def test_a_step_size_that_is_drawn_and_may_diverge(pick, top, bound):
    def descend(rows, rng, rate):
        w = np.zeros(1)
        for _ in range(153):
            g = (rows @ w - 1)[:, None] * rows
            g = g / np.maximum(1, np.linalg.norm(g, axis=1, keepdims=True))
            w = w - rate * (g.sum(0) + rng.laplace(0, 153, 1) + w)
        return w

    rows = np.array([[0.5], [-0.3], [0.8], [50]])
    ends = [np.isnan(descend(each, np.random.default_rng(0), top)[0]) for each in (rows[:3], rows)]
    assert ends == [False, top > 1]
    found = bound(lambda data, rng: descend(data, rng, pick(rng, top)), (rows[:3], rows))
    assert (found == math.inf) == (top > 1)


@pytest.mark.parametrize(
    "read", [lambda x: np.round(x[0]), lambda x: x[1], np.linalg.norm, lambda x: x[0] // 1]
)
def test_a_release_that_is_far_off_behind_a_noisy_test(read, bound):
    def mechanism(counts, rng):
        guess = read(counts + rng.laplace(scale=100, size=2))
        if abs(counts.sum() - 200 + rng.laplace(scale=2)) < 3:
            return guess, int(choose(np.exp(-np.abs(counts - guess)), rng))
        return guess, -1

    assert np.exp(100.0 - 846) == 0 < np.exp(101.0 - 846)
    assert bound(mechanism, (np.full(2, 100.0), np.full(2, 101.0))) == math.inf
