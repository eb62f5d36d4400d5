"""MWEM, of Hardt, Ligett and McSherry (2012): multiplicative weights with the exponential mechanism."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from exactdp.engine.draws import Rational
from exactdp.engine.support import progress
from exactdp.engine.support.arguments import whole
from exactdp.reference.release.data.domain import Floats, Integers, one_of
from exactdp.reference.release.measurement import measure, split
from exactdp.reference.release.offline import worst_query
from exactdp.reference.release.rules import WeightsRule
from exactdp.reference.release.synopsis import Histogram
from exactdp.reference.release.workloads.builders import WorkloadLike, prepare

_MAX_EXPONENT = 30  # only continuous noise at a tiny ε gets here


def mwem(
    data: Any,
    rng: Generator,
    *,
    workload: WorkloadLike,
    epsilon: Rational,
    rounds: int,
    delta: Rational = 0,
    output: str = "average",
    replays: int = 0,
    noise: str = "discrete",
) -> Histogram:
    """In each round choose a badly answered query q, measure it as v, and reweigh by exp(q(x)(v - q(A)) / 2).

    It is (ε, δ)-private whatever the options. The accuracy theorem is for their defaults, but
    `output="last"` with some tens of replays is far more accurate in practice.

    Source: Hardt, Ligett and McSherry (2012), https://arxiv.org/abs/1012.4763

    Args:
        rounds: T. Each spends ε / 2T on choosing and as much on measuring, or more if δ allows.
        output: "average" of A₀, ..., A_(T-1), or the "last" iterate A_T.
        replays: After each round, how many more times to apply all measurements so far, oldest first.
        noise: "discrete" or "continuous", for the measurements.
    """
    table, workload = prepare(data, workload)
    one_of(output, "output", ("average", "last"))
    whole(replays, "replays", 0)
    step, cost = split(epsilon, delta, 2 * whole(rounds, "rounds", 1))
    weights, counts = WeightsRule().start(workload.domain, cost).weights, workload.counts(table)
    average = 0 * weights
    kept = rounds if replays else 0
    matches, estimates = np.zeros((kept, len(weights)), bool), np.zeros(kept)
    for done in range(rounds):
        progress.report("rounds", done, rounds)
        average += weights / rounds
        query = worst_query(counts, len(table), workload.weigh(weights), step, rng)
        estimate = measure(counts[query], len(table), step, rng, noise)
        match = workload.take([query]).matrix()[0]
        weights = reweigh(weights, [(np.flatnonzero(match), estimate)])
        if replays:
            matches[done], estimates[done] = match, estimate
            replayed = _replayed(weights, matches[: done + 1], estimates[: done + 1], replays)
            weights = np.array(replayed, float).reshape(average.shape)
    return Histogram(workload.domain, cost, average if output == "average" else weights)


def _replayed(weights: Floats, matches: Any, estimates: Floats, times: int) -> Floats:
    measurements = list(zip(map(np.flatnonzero, matches), estimates.tolist(), strict=True))
    for _ in range(times):
        weights = reweigh(weights, measurements)
    return weights


def reweigh(weights: Floats, measurements: list[tuple[Integers, float]]) -> Floats:
    """Apply each measurement in turn. One is the places of the records that a query matches, and v."""
    weights, total = weights.copy(), 1.0
    for matched, estimate in measurements:
        mass = weights[matched].sum()
        factor = math.exp(min(max((estimate - mass / total) / 2, -_MAX_EXPONENT), _MAX_EXPONENT))
        weights[matched] *= factor
        total += mass * (factor - 1)
        if not 1e-3 < total < 1e3:
            weights, total = weights / weights.sum(), 1.0
    return np.asarray(weights / weights.sum())
