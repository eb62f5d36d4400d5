"""The exact probability that a mechanism's error passes α.

An error is any function `error(data, output)` that returns a number. `worst_error`, `average_error`
and `share_wrong` build one from a workload of queries.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from numpy.random import Generator

from exactdp.engine.calling import copied
from exactdp.engine.draws import Rational, rational
from exactdp.engine.errors import TimedOut, Unsupported, UsageError
from exactdp.engine.real import Real
from exactdp.properties.privacy.verify import distribution
from exactdp.properties.report.counterexample import Counterexample, list_of, show
from exactdp.properties.report.report import Report
from exactdp.properties.support.findings import Verdict
from exactdp.properties.support.settings import timed
from exactdp.reference.queries import Query, answer, as_typed

__all__ = ["average_error", "check_accuracy", "error_probability", "share_wrong", "worst_error"]

Error = Callable[[Any, Any], Any]
Truth = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Inaccuracy(Counterexample):
    """An input, and the probability that the error on it passes α."""

    data: Any
    probability: Real

    def __str__(self) -> str:
        return f"on {show(self.data)} the error passes α with probability {self.probability}"


def _limit(value: Rational, name: str) -> Fraction:
    """An error of 1/3 does not pass the float 1/3, and neither does that float."""
    limit = max(rational(value, name), as_typed(value, name))
    if limit < 0:
        raise UsageError(f"{name} must be at least 0, not {value!r}")
    return limit


def _gaps(workload: Sequence[Any], truth: Truth, data: Any, output: Any) -> list[Any]:
    if isinstance(output, Mapping):
        estimates = [output[query] for query in workload]
    elif callable(output):
        estimates = [output(query) for query in workload]
    else:
        estimates = list(output)
    if len(estimates) != len(workload):
        raise UsageError(f"the output has {len(estimates)} answers, but the workload {len(workload)} queries")
    return [abs(estimate - truth(query, data)) for query, estimate in zip(workload, estimates, strict=True)]


def _weighted(
    workload: Iterable[Any], weights: Iterable[Rational] | None
) -> tuple[list[Any], list[Fraction]]:
    queries = list_of(workload, "workload")
    if not queries:
        raise UsageError("the workload is empty: give at least one query")
    given = [1] * len(queries) if weights is None else list_of(weights, "weights")
    exact = [as_typed(weight, "each weight") for weight in given]
    if len(exact) != len(queries) or min(exact) < 0 or not any(exact):
        raise UsageError(f"weights must be {len(queries)} numbers, at least 0 and not all 0, one a query")
    mass = sum(exact)
    return queries, [weight / mass for weight in exact]


def worst_error(workload: Iterable[Query], *, truth: Truth = answer) -> Error:
    """The largest error over the workload.

    The output is a sequence of answers in the workload's order, a mapping, or a function of the query.
    `truth(query, data)` is the right answer: by default, the query's average over a binary database.
    """
    queries, _ = _weighted(workload, None)
    return _Worst(queries, truth)


@dataclass(frozen=True)
class _Worst:
    queries: list[Any]
    truth: Truth

    def __call__(self, data: Any, output: Any) -> Any:
        gaps = _gaps(self.queries, self.truth, data, output)
        return next((gap for gap in gaps if gap != gap), None) or max(gaps)  # `max` can step over a NaN.


def average_error(
    workload: Iterable[Query], weights: Iterable[Rational] | None = None, *, truth: Truth = answer
) -> Error:
    """The mean absolute error over the workload, uniform unless weighted. See `worst_error`."""
    queries, shares = _weighted(workload, weights)

    def error(data: Any, output: Any) -> Any:
        return sum(
            share * gap for share, gap in zip(shares, _gaps(queries, truth, data, output), strict=True)
        )

    return error


def share_wrong(
    workload: Iterable[Query],
    weights: Iterable[Rational] | None = None,
    *,
    by: Rational,
    truth: Truth = answer,
) -> Error:
    """The share of the workload whose answer is off by more than `by`. See `worst_error`."""
    queries, shares = _weighted(workload, weights)
    limit = _limit(by, "by")

    def error(data: Any, output: Any) -> Any:
        gaps = _gaps(queries, truth, data, output)
        return sum(share for share, gap in zip(shares, gaps, strict=True) if not gap <= limit)

    return error


@timed
def error_probability(
    mechanism: Callable[..., Any],
    data: Any,
    error: Error,
    *,
    alpha: Rational,
    max_paths: int = 1_000_000,
    timeout: float = 60,
) -> Real:
    """Return Pr[error(data, mechanism(data)) > alpha], exactly.

    A run that raises an exception, or whose error is NaN, counts as passing alpha.

    Raises:
        Unsupported: The engine cannot follow the mechanism, or the error of its noisy output.
    """
    return _failure(mechanism, data, error, alpha, max_paths)[0]


def _failure(
    mechanism: Callable[..., Any], data: Any, error: Error, alpha: Rational, max_paths: int
) -> tuple[Real, tuple[str, ...]]:
    """The probability, and what the engine assumed on the way."""
    limit = _limit(alpha, "alpha")
    if not callable(mechanism) or not callable(error):
        raise UsageError(
            "mechanism and error must be functions: mechanism(data, rng) and error(data, output)"
        )
    try:
        takes_rng = "rng" in inspect.signature(mechanism).parameters
    except ValueError:  # Native code need not have a signature.
        takes_rng = False

    def accurate(data: Any, rng: Generator) -> bool | tuple[str, str]:
        given = copied(data, mechanism)
        try:
            output = mechanism(given, rng=rng) if takes_rng else mechanism(given)
        except Exception as problem:
            return "mechanism", repr(problem)
        try:
            if isinstance(error, _Worst):  # One comparison a query keeps independent noises independent.
                return all(gap <= limit for gap in _gaps(error.queries, error.truth, data, output))
            return bool(error(data, output) <= limit)
        except Exception as problem:
            return "error", repr(problem)

    law = distribution(accurate, data, max_paths=max_paths, timeout=None)
    outcomes: list[Any] = [outcome for outcome, _ in law.items()]
    raised: dict[str, str] = dict(outcome for outcome in outcomes if isinstance(outcome, tuple))
    if "error" in raised:
        raise UsageError(f"error(data, output) raised {raised['error']}: it must take every output")
    if raised and not any(isinstance(outcome, bool) for outcome in outcomes):
        raise UsageError(f"every run of the mechanism on {show(data)} raised, as in {raised['mechanism']}")
    return law.probability_of(lambda outcome: outcome is not True), tuple(law.assumptions)


@timed
def check_accuracy(
    mechanism: Callable[..., Any],
    inputs: Iterable[Any],
    error: Error,
    *,
    alpha: Rational,
    beta: Rational,
    max_paths: int = 1_000_000,
    timeout: float = 60,
) -> Report:
    """Decide whether, on each of `inputs`, the error passes `alpha` with probability at most `beta`.

    So that rounding refutes nothing, the claim is checked at beta · (1 + 10⁻⁹).
    `max_paths` applies to each input, and `timeout` to the whole check.
    """
    if _limit(beta, "beta") > 1:
        raise UsageError(f"beta is a probability and must lie in [0, 1], not {beta!r}")
    allowed = _limit(beta, "beta") * (1 + Fraction(1, 10**9))
    databases = list_of(inputs, "inputs")
    if not databases:
        raise UsageError("inputs is empty: give at least one input")

    assumptions = ["Noise is ideal, and the mechanism has no randomness or state hidden from the engine."]

    def report(verdict: Verdict, reason: str, witness: Inaccuracy | None = None) -> Report:
        return Report(
            verdict=verdict,
            method="exact",
            claim=f"the error passes {show(alpha)} with probability at most {show(beta)}",
            scope=f"{len(databases)} input{'s' * (len(databases) > 1)}",
            reason=reason,
            assumptions=tuple(dict.fromkeys(assumptions)),
            witness=witness,
        )

    found, obstacles = [], []
    for data in databases:
        try:
            chance, assumed = _failure(mechanism, data, error, alpha, max_paths)
            assumptions.extend(assumed)
            found.append(Inaccuracy(data, chance))
        except Unsupported as obstacle:
            obstacles.append(f"On {show(data)}: {obstacle}")
            if isinstance(obstacle, TimedOut):
                break
    refuting = [case for case in found if case.probability.lower > allowed]
    if refuting:
        worst = max(refuting, key=lambda case: case.probability.lower)
        return report("violated", f"The probability passes β on {len(refuting)} of the inputs.", worst)
    if obstacles:
        return report("undecided", obstacles[0])
    worst = max(found, key=lambda case: case.probability.upper)
    if worst.probability.upper > allowed:
        return report("undecided", f"The bounds straddle β: {worst}. Raise max_paths.")
    return report("holds", f"At worst, {worst}.")
