"""The many-round references, certified at real sizes by whichever method `verify` chooses."""

from functools import partial

import numpy as np
from measuring import cpu, fresh, load_exactdp

LIMIT = 30
SANITIZING = {"delta": 1e-6, "alpha": 0.5, "beta": 0.1}


def _release(dp, name, rows, **options):
    release, table = dp.reference.release, np.random.default_rng(0).integers(2, size=(rows, 6))
    workload = release.marginal_workload(6, 2)  # 60 queries
    return partial(getattr(release, name), workload=workload, **options), (
        table,
        np.vstack([1 - table[:1], table[1:]]),
    )


def mwem(dp, rows=1000, rounds=10):
    return _release(dp, "mwem", rows, rounds=rounds, replays=2, output="last")


def private_multiplicative_weights(dp, rows=1000):
    return _release(dp, "private_multiplicative_weights", rows, alpha=0.05, updates=5)


def dual_query(dp, rows=1000):
    return _release(dp, "dual_query", rows)


def rec_concave(dp, rows=1000):
    sample = [(x, int(x < 2**31)) for x in np.random.default_rng(1).integers(2**32, size=rows).tolist()]
    learner = partial(dp.reference.learning.rec_concave_learner, bits=32, delta=1e-6, alpha=0.5)
    return learner, (sample, [(2**31 + 5, 1), *sample[1:]])


def _sanitizer(dp, name, bits):
    pair = {1: 3 * 10**7, 2: 7 * 10**7}, {1: 3 * 10**7 - 1, 2: 7 * 10**7, 3: 1}
    return partial(getattr(dp.reference.learning, name), bits=bits, **SANITIZING), pair


def point_sanitizer(dp):
    return _sanitizer(dp, "point_sanitizer", 32)


def threshold_sanitizer(dp):
    return _sanitizer(dp, "threshold_sanitizer", 32)


# Each with the sizes that are then made ten times larger.
CHECKS = {
    mwem: {"rows": 1000, "rounds": 10},
    private_multiplicative_weights: {"rows": 1000},
    dual_query: {"rows": 1000},
    rec_concave: {"rows": 1000},
    point_sanitizer: {},
    threshold_sanitizer: {},
}


def measure(name, sizes):
    dp = load_exactdp()
    mechanism, pair = globals()[name](dp, **sizes)
    delta, start = mechanism.keywords.get("delta", 0), cpu()
    report = dp.verify(partial(mechanism, epsilon=1), [pair], epsilon=1, delta=delta, timeout=None)
    return cpu() - start, report.verdict


def real_sizes():
    """Many rounds at ε = 1 (target: 30 s each, and 12 times the time for ten times the rows or rounds)"""
    for check, sizes in CHECKS.items():
        seconds, verdict = fresh(measure, check.__name__, sizes)
        yield f"{check.__name__:<32}{verdict} in {seconds:5.1f} s", verdict == "holds" and seconds <= LIMIT
        for name, size in sizes.items():
            longer, verdict = fresh(measure, check.__name__, sizes | {name: 10 * size})
            label = f"  with {10 * size:,} {name}"
            yield (
                f"{label:<32}{verdict} in {longer:5.1f} s, {longer / seconds:4.1f} times",
                verdict == "holds" and longer <= 12 * seconds,
            )
