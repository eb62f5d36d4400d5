"""Privacy claims about ordinary Python code: checked exactly or, failing that, audited."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, cast

from exactdp.engine.analysis import working
from exactdp.engine.calling import Mechanism, caller, name_of
from exactdp.engine.errors import KeepsState, NoOutput, TimedOut, TooManyPaths, Unsupported, UsageError
from exactdp.engine.explore.shuffles import TakingShuffles
from exactdp.engine.real import Real
from exactdp.engine.state.reach import Reach
from exactdp.engine.state.snapshot import Snapshot
from exactdp.engine.support import deadline
from exactdp.properties.composition.bounding import Outcome
from exactdp.properties.composition.ledger import trouble_of
from exactdp.properties.floats.result import with_floats
from exactdp.properties.pairs.edge_cases import Edges, aimed
from exactdp.properties.privacy.distribution import Distribution
from exactdp.properties.privacy.exposing import exposed
from exactdp.properties.privacy.groups import decision_on, unexplored_by
from exactdp.properties.privacy.loss import PrivacyLoss
from exactdp.properties.privacy.pipelines import Listing, Pipeline
from exactdp.properties.privacy.witnessing import witness_of
from exactdp.properties.report.report import Report
from exactdp.properties.support import false_alarms
from exactdp.properties.support.inputs import Listed, laws_of, listed, listed_laws, unlisted
from exactdp.properties.support.settings import (
    CONFIDENCE,
    MAX_PATHS,
    TIMEOUT,
    TOLERANCE,
    Claim,
    check_limits,
    check_sampling,
    timed,
)
from exactdp.properties.support.workers import Workers, workers_of

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

ALWAYS_ASSUMED = (
    "noise is ideal, over the reals; floating-point artefacts of sampling are not modelled",
    "the code has no randomness or state that the engine's checks missed",
)
_SLACK = 0.5  # a loss below this share of the claim earns a warning


@timed
def distribution(
    mechanism: Mechanism, data: Any, *, max_paths: int = MAX_PATHS, timeout: float | None = TIMEOUT
) -> Distribution:
    """The exact law of the mechanism's output on one input.

    Raises:
        Unsupported: If the engine cannot follow the code, or the time limit passes.

    >>> import exactdp as dp
    >>> dp.distribution(lambda bit, rng: bit if rng.random() < 0.75 else 1 - bit, 1).probability(0)
    Real(0.25)
    """
    check_limits(max_paths, timeout)
    return Distribution(mechanism, data, max_paths, timeout)


@timed
def privacy_loss(
    mechanism: Mechanism,
    pairs: Iterable[Any],
    *,
    method: str = "exact",
    max_paths: int = MAX_PATHS,
    timeout: float | None = TIMEOUT,
) -> PrivacyLoss:
    """The mechanism's privacy loss, at its worst over the pairs. For many rounds it is only an upper bound.

    Its `method` says which. `method="composition"` asks for that bound in any case.

    Raises:
        Unsupported: If the engine cannot follow the code, or the time limit passes.

    >>> import exactdp as dp
    >>> dp.privacy_loss(lambda bit, rng: bit if rng.random() < 0.75 else 1 - bit, [(0, 1)]).epsilon().expr
    log(3)
    """
    check_limits(max_paths, timeout, method, ("exact", "composition"))
    chosen = listed(aimed(pairs, mechanism))
    assumed = (*ALWAYS_ASSUMED, *chosen.assumptions)
    pipeline, troubles = Pipeline(mechanism, chosen, assumed), list[str]()

    def exactly(paths: int) -> Listing[PrivacyLoss | Unsupported]:
        try:
            with working():
                analysis = laws_of(mechanism, chosen.inputs, paths, TakingShuffles(int(paths)))
                second = listed_laws(mechanism, chosen.inputs, analysis, paths)
                left = unexplored_by(analysis.laws)
        except Unsupported as error:
            return Listing(error, isinstance(error, TimedOut | KeepsState), isinstance(error, TooManyPaths))
        loss = PrivacyLoss(chosen, analysis.laws, (*assumed, *analysis.assumptions), timeout, second)
        return Listing(loss, not left, left)

    def composed(work: float) -> tuple[PrivacyLoss | None, list[Outcome]]:
        bound, outcomes = pipeline.loss(timeout, work)
        troubles.append(trouble_of(outcomes[-1]))
        return bound, outcomes

    if method == "composition":
        exact, bound = None, composed(math.inf)[0]
    else:
        exact, bound = pipeline.choose(exactly, composed, max_paths)
    found = (
        exact.found
        if exact and (bound is None or (exact.final and not isinstance(exact.found, Unsupported)))
        else bound
    )
    if not isinstance(found, PrivacyLoss):
        raise found or Unsupported(troubles[-1])
    return found


def _warnings(report: Report, claim: Claim) -> tuple[str, ...]:
    claimed = float(claim.epsilon if claim.rho is None else claim.rho)
    if report.loss is None or report.loss.upper >= _SLACK * claimed:
        return ()
    return (
        f"the loss on these pairs is far below the claim of {claimed:.6g}, and slack pairs can hide a fault",
    )


def _exactly(
    mechanism: Mechanism, pairs: Listed, claim: Claim, max_paths: int, workers: Workers, blank: Report
) -> Listing[tuple[Report, str | None]]:
    """The engine's report and, if an audit could add to it, the cause that left it open."""
    try:
        decision = decision_on(mechanism, pairs, claim, max_paths, workers, witness_of)
    except Unsupported as error:
        final = isinstance(error, TimedOut | KeepsState)
        found = replace(blank, reason=str(error)), None if final else str(error)
        return Listing(found, final, isinstance(error, TooManyPaths))
    finding = decision.finding
    is_open = finding.verdict == "undecided" and not decision.thorough
    report = replace(
        blank,
        verdict=finding.verdict,
        reason=finding.reason,
        loss=finding.loss,
        witness=decision.witness,
        assumptions=(*ALWAYS_ASSUMED, *pairs.assumptions, *decision.assumptions),
        clean=finding.verdict != "violated" and not is_open,
    )
    if decision.floats:
        report = with_floats(report, mechanism, pairs, claim)
    return Listing((report, finding.reason if is_open else None), not is_open, decision.unexplored)


def _decided(
    mechanism: Mechanism,
    pairs: Listed,
    claim: Claim,
    method: str,
    max_paths: int,
    workers: Workers,
    blank: Report,
    refuted: Callable[[], bool] | None,
) -> tuple[Report, str | None]:
    """The report of the better method and, if an audit could add to it, the cause that left it open."""
    pipeline = Pipeline(mechanism, pairs, (*ALWAYS_ASSUMED, *pairs.assumptions))
    composed: Report | None
    if method == "composition":
        exact, composed = None, pipeline.report(claim, blank)[0]
    else:
        exactly = partial(_exactly, mechanism, pairs, claim, workers=workers, blank=blank)
        exact, composed = pipeline.choose(exactly, partial(pipeline.report, claim, blank), max_paths, refuted)
    if exact is not None and composed is None and exact.final and pipeline.hint:
        report, cause = exact.found
        if report.verdict == "undecided" and not deadline.remaining():
            return replace(report, reason=f"{report.reason}\nBy composition, {pipeline.hint}"), cause
    if exact is not None and (composed is None or exact.found[0].verdict != "undecided"):
        return exact.found
    assert composed is not None
    if composed:
        return with_floats(composed, mechanism, pairs, claim), None
    if exact is None:
        return composed, composed.reason
    report, cause = exact.found
    if pipeline.adapts:
        reason = f"{composed.reason}\nThe paths cannot be listed either: {report.reason}"
    else:
        reason = f"{report.reason}\nBy composition, {composed.reason}"
    return replace(report, reason=reason), cause and reason


def _falling_back(exact: Report, cause: str, audit: Callable[[], Report]) -> Report:
    """The audit's report, with the engine's cause and whatever bounds it certified."""
    try:
        report = audit()
    except (Unsupported, NoOutput) as error:
        repeated = str(error) == cause
        return exact if repeated else replace(exact, reason=f"{exact.reason}\nAn audit failed too: {error}")
    if exact.loss is not None and report.loss is not None and report.loss.lower <= exact.loss.upper:
        report = replace(
            report,
            loss=Real.between(max(exact.loss.lower, report.loss.lower), exact.loss.upper),
            assumptions=tuple(dict.fromkeys(exact.assumptions + report.assumptions)),
        )
    return replace(report, reason=f"{report.reason}\nThere is no exact answer: {exact.reason}")


@timed
def verify(
    mechanism: Mechanism,
    pairs: Iterable[Any] | SearchStrategy[Any],
    *,
    epsilon: Any = None,
    delta: Any = 0,
    rho: Any = None,
    method: str = "auto",
    tolerance: Any = TOLERANCE,
    max_paths: int = MAX_PATHS,
    timeout: float | None = TIMEOUT,
    samples: int | None = None,
    confidence: float = CONFIDENCE,
    seed: int = 0,
    bits: bool = False,
    executor: Any = None,
) -> Report:
    """Decide whether the mechanism is (ε, δ)-private, or ρ-zCDP, on these pairs.

    Args:
        mechanism: `mechanism(data, rng)` or `mechanism(data)`.
        pairs: Neighbouring inputs `(a, b)`. Both orders are checked. Or a Hypothesis strategy for
            them, which is searched exactly for a minimal violation and never gives "holds".
        epsilon: With `delta`, the claim. Fractions and SymPy expressions are taken exactly.
        rho: A zCDP claim, in place of `epsilon`.
        method: "exact" lists the paths or, where there are too many, adds up the costs of the noisy steps.
            "composition" does only the second, and "audit" samples. "auto" is "exact", and then an audit
            if that cannot follow the code or reaches `max_paths`. A time-out starts no audit.
        tolerance: The claim is checked at ε + tolerance, and at δ or ρ times 1 + tolerance.
        max_paths: The most random paths to follow for one input.
        timeout: Seconds for the whole check, or None for no limit.
        samples: An audit's calls on each input. By default 20,000, or fewer for many inputs, and
            then more for as long as they promise a refutation.
        confidence: An audit calls a true claim "violated" with probability at most 1 - confidence.
        seed: Seeds an audit, or the search of a strategy.
        bits: Judge the code as executed, in floating point, by an audit. The exact method is then skipped.
        executor: A number of local processes, a `concurrent.futures` executor or a Dask client.

    Returns:
        A report that is truthy only if the claim holds, which an audit never shows.

    Raises:
        UsageError: If the claim, the pairs or the mechanism's signature are wrong.

    >>> import exactdp as dp
    >>> dp.verify(lambda count, rng: count + rng.laplace(scale=1), [(0, 1)], epsilon=0.5).verdict
    'violated'
    """
    options = {name: value for name, value in locals().items() if name not in ("mechanism", "pairs")}
    claim = Claim.of(epsilon, delta, rho, tolerance)
    check_limits(max_paths, timeout, method, ("auto", "exact", "composition", "audit"))
    check_sampling(samples, confidence, seed, bits)
    caller(mechanism)
    if bits and method in ("exact", "composition"):
        raise UsageError(f"bits=True needs an audit, since exact noise is ideal; leave out method={method!r}")
    if hasattr(pairs, "flatmap"):  # A Hypothesis strategy, which is slow to import.
        return _searched(mechanism, cast("SearchStrategy[Any]", pairs), options)
    if isinstance(pairs, Edges):
        return exposed(pairs.aimed_at(mechanism), partial(verify, mechanism), options)
    blank = Report(
        verdict="undecided", method="exact", claim=f"{name_of(mechanism)} has {claim}", scope="", reason=""
    )
    try:
        chosen = listed(pairs)
    except TimedOut as error:
        return replace(blank, scope=unlisted(pairs), reason=str(error))
    blank = replace(blank, scope=chosen.scope)
    with workers_of(executor) as workers:

        @cache
        def audit() -> Report:
            from exactdp.properties.blackbox.rounds import Sampling  # SciPy is slow to import.
            from exactdp.properties.floats.bits import audited_as_asked

            how = Sampling(samples=samples, error=1 - float(confidence), seed=int(seed), bits=bits)
            # Only a caller who asks for sampling expects the effects of thousands of calls.
            with nullcontext() if method == "audit" or bits else Snapshot(Reach(mechanism)).restoring():
                return audited_as_asked(mechanism, chosen, claim, how, workers)

        def refuted() -> bool:
            try:
                return audit().verdict == "violated"
            except (Unsupported, NoOutput):
                return False

        if method == "audit" or bits:
            try:
                return audit()
            except Unsupported as error:
                return replace(blank, method="audit", reason=str(error))
        report, cause = _decided(
            mechanism, chosen, claim, method, max_paths, workers, blank, refuted if method == "auto" else None
        )
        if report.verdict == "holds":
            return replace(report, warnings=_warnings(report, claim), ideal=True)
        if report.verdict == "undecided" and audit.cache_info().currsize:
            cause = report.reason
        return _falling_back(report, cause, audit) if cause is not None and method == "auto" else report


def _searched(mechanism: Mechanism, strategy: SearchStrategy[Any], options: dict[str, Any]) -> Report:
    from exactdp.properties.search import search

    if options["method"] == "audit" or options["bits"]:
        raise UsageError(
            "an audit cannot search a strategy, since each pair tried adds false alarms; list the pairs"
        )
    options = options | {
        "method": "exact" if options["method"] == "auto" else options["method"],
        "executor": None,
    }

    def check(pair: Any) -> Report:
        return verify(mechanism, [pair], **options)

    return search(strategy, check, seed=options["seed"], timeout=options["timeout"])


def with_shared_confidence(options: dict[str, Any]) -> dict[str, Any]:
    """Unless they give a confidence, the options take their share of the run's false-alarm rate."""
    return {"confidence": 1 - max(false_alarms.next_share(), 2e-16), **options}
