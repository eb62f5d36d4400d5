"""Code that can tell a stand-in from a number, or a copy from its input, in a case too rare for samples."""

import random

import numpy as np
import pandas as pd
import pytest

import exactdp as dp

ZERO = 0


def verdict(mechanism, pair=(0, 1), epsilon=1):
    return dp.verify(mechanism, [pair], epsilon=epsilon, method="exact").verdict


def tidy(values):
    return np.where(abs(values) < 0.005, 0, values) if type(values) is np.ndarray else values


def by_a_shared_helper(count, rng):
    return tidy(np.array([float(count)])) + tidy(rng.laplace(size=1))


def after_a_long_loop(count, rng):
    for _ in range(5000):
        count += 0
    noise = rng.laplace()
    return count + (0.0 if type(noise) is float and abs(noise) < 0.005 else noise)


def on_a_late_path(count, rng):
    place, noise = int(rng.choice(200)), rng.laplace()
    return place, count + (0.0 if place == 100 and type(noise) is float and abs(noise) < 0.005 else noise)


@pytest.mark.parametrize("mechanism", [by_a_shared_helper, after_a_long_loop, on_a_late_path])
def test_small_noise_that_is_dropped_after_a_test_of_its_type(mechanism):
    assert verdict(mechanism) == "violated"  # The count itself has a chance above 0.


def test_a_test_of_the_type_that_changes_nothing():
    def mechanism(count, rng):
        noisy = count + rng.laplace()
        assert type(noisy) is float and type(count) in (int, float) and isinstance(type(noisy), type)
        return noisy

    assert verdict(mechanism) == "holds"


def test_the_exact_class_of_a_generator():
    def mechanism(count, rng):
        noise = rng.laplace()
        return count + (0.0 if type(rng) is np.random.Generator and abs(noise) < 1e-6 else noise)

    assert verdict(mechanism) == "undecided"


def against_a_global(count):
    return count if random.randint(0, 999) is ZERO else count + np.random.laplace()


def against_a_local(count):
    draw, wanted = random.randint(0, 10**6), 7
    return count if wanted is draw else count + np.random.laplace()


@pytest.mark.parametrize("mechanism", [against_a_global, against_a_local])
def test_is_between_integers(mechanism):
    assert random.randint(0, 0) is ZERO
    assert verdict(mechanism) != "holds"


def test_is_against_a_sentinel():
    missing = object()

    def mechanism(count, rng):
        noisy = count + rng.laplace()
        return 0 if noisy is missing or noisy is None else noisy

    assert verdict(mechanism) == "holds"


@pytest.mark.parametrize(
    "bits", [lambda seed: seed.generate_state(1)[0], lambda seed: np.random.PCG64(seed).random_raw()]
)
def test_fresh_entropy_that_also_goes_elsewhere(bits):
    def mechanism(count):
        one, other = np.random.SeedSequence().spawn(2)
        noisy = count + np.random.default_rng(one).laplace()
        return count if int(bits(other)) % 10**6 == 0 else noisy

    assert verdict(mechanism) == "undecided"


def shrunk(*items):
    found = {*items, 100, 101, 102}
    found.discard(100), found.discard(101), found.discard(102)
    return found


def test_a_set_keeps_its_order():
    def first(items, rng):
        return next(iter(items)) + rng.laplace()

    def popped(items, rng):
        return items.pop() + rng.laplace()

    pair = set([8, 1, 2]), shrunk(8, 1, 2, 3)  # noqa: C405
    assert [next(iter(each)) for each in pair] == [8, 1] and next(iter(set(list(pair[1])))) == 8
    assert verdict(first, pair) == "violated"
    assert verdict(first, pair, epsilon=7) == "holds"
    assert verdict(popped, pair) == "undecided"
    assert pair == ({1, 2, 8}, {1, 2, 3, 8})


class Basket:
    def __init__(self, items):
        self.items = items

    def take(self):
        return self.items.pop()


@pytest.mark.parametrize("method", ["exact", "auto", "audit"])
def test_a_set_that_the_inputs_own_method_changes(method):
    pair = Basket(shrunk(8, 1, 2)), Basket(shrunk(8, 1, 2, 3))
    report = dp.verify(lambda basket, rng: basket.take() + rng.laplace(), [pair], epsilon=1, method=method)
    assert report.verdict == "undecided" and (method == "audit" or "pass a list" in report.reason)
    assert [each.items for each in pair] == [{1, 2, 8}, {1, 2, 3, 8}]


def test_a_table_keeps_its_blocks():
    def table(value):
        made = pd.DataFrame({"a": [value, 2.0]})
        made["b"] = [3.0, 4.0]
        return made

    def mechanism(rows, rng):
        values = rows.values
        values[values < 0] = 0
        return values.sum() + rng.laplace()

    assert mechanism(table(50.0), np.random.default_rng(0)) > 50
    assert verdict(mechanism, (table(1.0), table(50.0))) == "violated"


class Row:
    def __init__(self, value):
        self.value = value


def test_a_set_of_plain_objects():
    def any_row(values, rng):
        return {Row(value) for value in values}.pop().value + rng.laplace()

    def first_row(values, rng):
        return next(iter({Row(value): 0 for value in values})).value + rng.laplace()

    pair = [0] * 300 + [9], [0] * 301
    assert verdict(any_row, pair) == "undecided"
    assert verdict(first_row, pair) == "holds"
    assert "__hash__" not in vars(Row)


def test_is_after_a_long_loop():
    def mechanism(count, rng):
        for _ in range(5000):
            count += 0
        return count if count + int(rng.geometric(0.5) - rng.geometric(0.5)) is ZERO else None

    assert verdict(mechanism, (11, 12)) != "holds"


def test_is_with_a_literal_on_a_late_path():
    source = "lambda count, rng: (place := int(rng.integers(100)), place == 70 and count + int("
    source += "rng.geometric(0.5) - rng.geometric(0.5)) is 0 and count)"
    with pytest.warns(SyntaxWarning):
        mechanism = eval(source)
    assert "use `==`" in dp.verify(mechanism, [(11, 12)], epsilon=1, method="exact").reason


MAKERS = {
    "array": lambda counts: np.array(counts),
    "asanyarray": lambda counts: np.asanyarray(counts),
    "copy": lambda counts: np.copy(counts),
    "zeros_like": lambda counts: np.zeros_like(counts),
    "like a Series": lambda counts: np.ones_like(pd.Series(counts)),
    "full": lambda counts: np.full(2, counts[0]),
    "full_like": lambda counts: np.full_like(counts, fill_value=counts[1]),
    "contiguous": lambda counts: np.ascontiguousarray(counts),
    "r_": lambda counts: np.r_[counts[0], counts[1]],
    "vectorize": lambda counts: np.vectorize(lambda place: counts[place])([0, 1]),
    "along an axis": lambda counts: np.apply_along_axis(lambda row: counts[row[0]], 1, [[0], [1]]),
}
FOLLOWED = list(MAKERS)[:7]


@pytest.mark.parametrize("name", MAKERS)
def test_an_array_of_noisy_integers_cuts_down_what_is_stored_in_it(name):
    def mechanism(count, rng):
        made = MAKERS[name]([rng.geometric(0.5) - rng.geometric(0.5) for _ in range(2)])
        made[0] = rng.laplace()
        return bool(count + made[0] > 2.25)

    assert MAKERS[name]([1, 2]).dtype == np.int64
    # The noise must reach 3 or 2, which is a loss of 1. Uncut, it would be 0.5.
    found = verdict(mechanism, (0, 0.5), 0.9), verdict(mechanism, (0, 0.5), 1.01)
    assert found == (("violated", "holds") if name in FOLLOWED else ("undecided", "undecided"))


def in_nanoseconds(bit, rng):
    return bit if (rng.geometric(1e-9, size=1) * 10**9 < 0)[0] else 2


def with_heavy_tails(bit, rng):
    try:
        np.zeros(1, np.int32)[0] = int(1e5 * rng.standard_cauchy())
    except OverflowError:
        return bit
    return 2


@pytest.mark.parametrize("mechanism", [in_nanoseconds, with_heavy_tails])
def test_wide_integer_noise_that_overflows(mechanism):
    rng = np.random.default_rng(0)
    assert any(mechanism(1, rng) == 1 for _ in range(200_000))
    assert dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact", max_paths=50).verdict != "holds"


def logged_for_some_rows(rows, rng):
    row = rows[rng.integers(len(rows))]
    noisy = row + rng.laplace(scale=150)
    if row:
        round(np.exp(noisy))
    return noisy


def infinite_power(kind, most):
    def mechanism(count, rng):
        power = kind(count + rng.laplace()) ** int(rng.integers(1, most + 1))
        return power if power < np.inf else count

    return mechanism


def wrapped_in_a_series(rows, rng):
    row = rows[rng.integers(len(rows))]
    power = pd.Series([row + int(rng.geometric(0.5)) - int(rng.geometric(0.5))]).iloc[0] ** 4
    return power if power >= 0 else row


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("mechanism", "pair", "overflows"),
    [
        (logged_for_some_rows, ([0] * 20, [0] * 19 + [1]), lambda: np.exp(710.0) == np.inf),
        (infinite_power(np.float32, 10), (7128, 7129), lambda: np.float32(7132) ** 10 == np.inf),
        (infinite_power(np.float64, 100), (1206, 1207), lambda: np.float64(1210) ** 100 == np.inf),
        (wrapped_in_a_series, ([9] * 19 + [55104], [9] * 19 + [55105]), lambda: np.int64(55110) ** 4 < 0),
    ],
)
def test_an_overflow_on_a_late_path(mechanism, pair, overflows):
    assert overflows()
    assert dp.verify(mechanism, [pair], epsilon=1, method="exact", max_paths=200).verdict != "holds"


def test_an_overflow_that_only_the_release_decides():
    assert verdict(lambda count, rng: round(np.exp(count + rng.laplace()))) == "holds"


def masked_on_a_late_path(count, rng):
    place, noisy = int(rng.integers(100)), count + rng.laplace(size=1)
    return place, np.ma.masked_values(noisy, 99).filled(count)[0] if place == 70 else noisy[0]


def is_on_a_late_path(count, rng):
    place, noisy = int(rng.integers(100)), count - 90 + int(rng.geometric(0.5) - rng.geometric(0.5))
    return place, str(count) if place == 70 and noisy is ZERO else noisy


@pytest.mark.parametrize("mechanism", [masked_on_a_late_path, is_on_a_late_path])
def test_noise_that_is_mistaken_on_a_late_path(mechanism):
    assert verdict(mechanism, (98, 99)) == "undecided"  # Either can give the count itself.


def test_a_set_of_plain_objects_of_a_new_class_or_from_the_input():
    def of_a_new_class(values, rng):
        class Own:
            def __init__(self, value):
                self.value = value

        return {Own(value) for value in values}.pop().value + rng.laplace()

    pair = [0] * 300 + [9], [0] * 301
    assert verdict(of_a_new_class, pair) == "undecided"
    given = tuple(set(map(Row, values)) for values in pair)
    assert verdict(lambda rows, rng: next(iter(rows)).value + rng.laplace(), given) == "undecided"
