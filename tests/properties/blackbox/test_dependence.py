"""Calls that depend on each other are never taken for a violation, wherever their state is kept."""

import copy
import itertools
import json
import secrets
import sqlite3

import numpy as np
import pytest

import exactdp as dp
from exactdp.properties.blackbox import memory
from exactdp.properties.blackbox.ordering import is_ordered


@pytest.fixture(autouse=True)
def few_repeats(monkeypatch):
    monkeypatch.setattr(memory, "_MOST_REPEATS", 20)


def audited(mechanism, **options):
    return dp.verify(mechanism, [(3, 4)], epsilon=1, method="audit", **{"samples": 900, **options})


def test_noise_that_is_kept_in_a_file_is_undecided(tmp_path):
    def sticky(count):
        path = tmp_path / f"{count}.json"
        if not path.exists():
            path.write_text(json.dumps(count + secrets.SystemRandom().gauss(0, 9)))
        return json.loads(path.read_text())

    report = audited(sticky)
    assert (report.verdict, report.clean) == ("undecided", False) and "write_text" in report.reason


def test_kept_noise_under_fresh_noise_is_undecided():
    store = sqlite3.connect(":memory:")
    store.execute("create table noise (key primary key, value)")

    def permanent(count, rng):
        if (row := store.execute("select value from noise where key = ?", (count,)).fetchone()) is None:
            store.execute("insert into noise values (?, ?)", (count, *(row := [count + rng.laplace()])))
        return row[0] + rng.laplace(scale=0.01)

    report = audited(permanent)
    assert (report.verdict, report.clean) == ("undecided", False)
    with pytest.raises(dp.Unsupported, match="call"):
        dp.audit(permanent, [(5, 6)], samples=300)
    assert (
        dp.conforms(permanent, lambda x, rng: x + rng.laplace(), [7], method="audit").verdict == "undecided"
    )


def test_a_log_and_a_rare_branch_do_not_excuse_a_leak(tmp_path):
    def leaky(count, rng):
        with open(tmp_path / "log", "a") as log:
            log.write("called\n")
        if rng.random() > 0.6:  # as it is on the first call
            return count + rng.laplace(scale=0.01)
        return count

    assert audited(leaky).verdict == "violated"


def test_a_counter_in_the_output_favours_no_input():
    calls = itertools.count()
    for seed in range(3):
        report = audited(lambda x, rng: (next(calls) // 700 % 2, x + rng.laplace()), seed=seed)
        assert report.verdict == "undecided"


def test_noise_that_is_seldom_drawn_anew_gives_no_bound():
    def noises(seed):
        rng = np.random.default_rng(seed)
        return iter(np.repeat(rng.laplace(size=8), 700).tolist())

    streams = {3: noises(0), 4: noises(1)}
    try:
        bound = dp.audit(lambda x: x + next(streams[x]), [(3, 4)], samples=4000).epsilon_lower
    except dp.Unsupported:
        bound = 0
    assert bound <= 1


def test_the_order_of_hits():
    rng = np.random.default_rng(0)
    assert not any(is_ordered(rng.random(2000) < chance) for chance in np.geomspace(1e-3, 0.99, 200))
    assert is_ordered(np.repeat(rng.random(500) < 0.5, 2))
    assert is_ordered(np.tile(rng.random(50) < 0.5, 40))
    assert is_ordered(rng.random(4000) < np.linspace(0.3, 0.7, 4000))


def in_database(connect):
    def mechanism(count, rng):
        with connect() as store:
            store.execute("create table if not exists noise (key primary key, value)")
            store.execute("insert or ignore into noise values (?, ?)", (count, count + rng.laplace()))
            return store.execute("select value from noise where key = ?", (count,)).fetchone()[0]

    return mechanism


@pytest.mark.parametrize("held", [True, False])
def test_a_database_is_noticed_though_every_call_runs_the_same_lines(tmp_path, held):
    store = sqlite3.connect(":memory:")
    sticky = in_database((lambda: store) if held else (lambda: sqlite3.connect(tmp_path / "db")))
    first = audited(lambda count, rng: sticky(count, rng) + rng.laplace(scale=0.01))
    assert (first.verdict, first.clean) == ("undecided", False) and "changes" in first.reason
    sticky(4, np.random.default_rng(1))
    again = audited(sticky, samples=150)  # The answers are now there before the audit starts.
    assert (again.verdict, again.clean) == ("undecided", False) and "stored there" in again.reason


def test_a_file_that_every_call_loads_and_saves(tmp_path):
    def permanent(count, rng):
        known = json.loads((tmp_path / "noise").read_text())
        known.setdefault(str(count), count + rng.laplace())
        (tmp_path / "new").write_text(json.dumps(known))
        (tmp_path / "new").replace(tmp_path / "noise")
        return known[str(count)] + rng.laplace(scale=0.01)

    (tmp_path / "noise").write_text("{}")
    assert "and then changes it" in audited(permanent).reason


def test_a_scratch_file_is_no_memory(tmp_path):
    def through_a_file(count, rng):
        (tmp_path / "scratch").write_text(repr(count + rng.laplace(scale=0.01)))
        return float((tmp_path / "scratch").read_text())

    assert audited(through_a_file, samples=300).verdict == "violated"


def test_a_bound_that_is_fitted_on_first_use_is_no_pass():
    fitted = {}

    def mechanism(x, rng):
        bound = fitted.setdefault("bound", 10.0 ** (x - 3))
        return rng.laplace(scale=bound)

    report = audited(mechanism)
    assert (report.verdict, report.clean) == ("undecided", False) and "state" in report.reason


def test_a_file_of_settings_does_not_excuse_a_leak(tmp_path):
    (tmp_path / "scale").write_text("0.01")
    report = audited(
        lambda x, rng: x + rng.laplace(scale=float((tmp_path / "scale").read_text())), samples=300
    )
    assert report.verdict == "violated"


def test_a_generator_whose_seed_is_known_is_no_pass():
    seeded, secret = np.random.default_rng(42), np.random.default_rng()
    report = audited(lambda x: x + seeded.laplace())
    assert (report.verdict, report.clean) == ("undecided", False) and "seed is known" in report.reason
    assert audited(lambda x: x + secret.laplace() if x else seeded.laplace()).clean


def put_back(count):
    state = np.random.get_state()
    noisy = count + np.random.normal(scale=10)
    np.random.set_state(state)
    return noisy


def copied(count, rng):
    return count + copy.deepcopy(rng).normal(scale=10)


def copied_beside_fresh(count, rng):
    return rng.spawn(1)[0].normal(count, 10), copied(count, rng)


@pytest.mark.parametrize("mechanism", [put_back, copied, copied_beside_fresh])
def test_noise_that_only_the_audits_own_seeds_change(mechanism):
    report = audited(mechanism)
    assert not report.clean
    assert report.verdict == "violated" or "calls in a row get the same noise" in report.reason


def test_an_audit_that_was_not_asked_for_puts_the_state_back():
    log, spent = [], np.zeros(1)

    def mechanism(x, rng):
        log.append(x)
        spent[0] += 1
        return x + 3 * rng.standard_t(3)

    assert dp.verify(mechanism, [(0, 1)], epsilon=1, samples=2000).method == "audit"
    assert (log, spent[0]) == ([], 0)


@pytest.mark.parametrize(("seeds", "clean"), [(10**5, False), (10**6, False), (2**63, True)])
def test_noise_from_a_narrow_seed_can_be_listed(seeds, clean):
    def many(x, size, rng):
        drawn = rng.integers(seeds, size=size).tolist()
        return [x + np.random.default_rng(seed).laplace() for seed in drawn]

    report = dp.verify(dp.batched(many), [(0, 1)], epsilon=1, method="audit")
    assert (report.clean, "narrow seed" in report.reason) == (clean, not clean)


@pytest.mark.parametrize(
    "noise",
    [
        lambda size, rng: np.round(rng.laplace(size=size), 5),
        lambda size, rng: rng.laplace(size=size).astype(np.float32).astype(float),
    ],
)
def test_noise_on_a_fine_grid_is_no_narrow_seed(noise):
    many = dp.batched(lambda x, size, rng: x + noise(size, rng))
    assert dp.verify(many, [(0, 1)], epsilon=1, method="audit").clean
