"""How far a query or a score can move between neighbours: by enumeration, or by z3 for all inputs."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

import numpy as np
import z3

from exactdp.engine.calling import copied
from exactdp.engine.draws import Rational, rational
from exactdp.engine.errors import UsageError
from exactdp.engine.outputs import is_jax_array, is_tensor
from exactdp.engine.support.arguments import whole
from exactdp.properties.pairs.edge_cases import aimed
from exactdp.properties.report.counterexample import (
    Counterexample,
    list_of,
    require_function,
    show,
)
from exactdp.properties.report.report import Report
from exactdp.properties.smt import z3_values
from exactdp.properties.smt.obligation import decided
from exactdp.properties.smt.z3_values import Prover, Term, Undecided, result_at, value_in
from exactdp.properties.support.settings import timed
from exactdp.reference.queries import as_typed

__all__ = ["Sensitivity", "check_sensitivity", "prove_sensitivity", "sensitivity"]

Norm = Literal["l1", "l2", "linf"]
Function = Callable[[Any], Any]

_SLACK = 1 + Fraction(1, 10**9)
_REPEATS = 64
_PROBE_SIZES = (1, 3, 10, 100, 10**4, 10**6) * 4


@dataclass(frozen=True)
class Sensitivity(Counterexample):
    """The distance between a function's outputs on a pair of inputs.

    Attributes:
        value: A Fraction; for l2 a float, rounded up. Infinite if the outputs differ in shape or keys.
    """

    value: Fraction | float
    pair: tuple[Any, Any]
    outputs: tuple[Any, Any]

    def __str__(self) -> str:
        lines = [
            f"f({show(data)}) = {show(output)}" for data, output in zip(self.pair, self.outputs, strict=True)
        ]
        simple = isinstance(self.value, Fraction) and self.value.denominator < 10**6
        return "\n".join([*lines, f"distance {self.value if simple else float(self.value)}"])


def _coordinates(output: Any, path: tuple[Any, ...] = ()) -> dict[tuple[Any, ...], Any]:
    """The numbers of a nested output, each under its keys and positions."""
    if isinstance(output, np.ndarray) or is_tensor(output) or is_jax_array(output):
        output = output.tolist()
    if isinstance(output, Mapping) or hasattr(output, "items"):
        parts = _numbered(output.items())
    elif isinstance(output, list | tuple):
        parts = enumerate(output)
    else:
        return {path: output}
    return {place: value for key, part in parts for place, value in _coordinates(part, (*path, key)).items()}


def _numbered(items: Iterable[tuple[Any, Any]]) -> Iterable[tuple[Any, Any]]:
    """Tell apart the entries of a Series or a DataFrame that share a label."""
    seen: Counter[Any] = Counter()
    for key, part in items:
        seen[key] += 1
        yield (key, seen[key]), part


def _check_arguments(function: Function, norm: str) -> None:
    require_function(function, "function", "function(data)")
    if norm not in ("l1", "l2", "linf"):
        raise UsageError(f"norm must be 'l1', 'l2' or 'linf', not {norm!r}")


def _measure(function: Function, pair: Any, norm: Norm) -> Sensitivity:
    try:
        first, second = pair
    except (TypeError, ValueError):
        raise UsageError(f"each pair must be (a, b), not {pair!r}: see exactdp.pairs") from None
    outputs = copied(function(copied(first, function))), copied(function(copied(second, function)))
    a, b = ({k: rational(v, "each output") for k, v in _coordinates(output).items()} for output in outputs)
    if a.keys() != b.keys():
        return Sensitivity(math.inf, (first, second), outputs)
    gaps = [Fraction(0), *(abs(a[place] - b[place]) for place in a)]
    value: Fraction | float = max(gaps) if norm == "linf" else sum(gaps)
    if norm == "l2":
        square = sum(gap**2 for gap in gaps)
        value = math.hypot(*gaps)
        while Fraction(value) ** 2 < square:
            value = math.nextafter(value, math.inf)
    return Sensitivity(value, (first, second), outputs)


def sensitivity(function: Function, pairs: Iterable[tuple[Any, Any]], *, norm: Norm = "l1") -> Sensitivity:
    """Return the largest distance between the function's outputs on a pair, with the first pair to reach it.

    The function is deterministic and returns numbers: one, or lists, arrays or dicts of them. For the
    scores of the exponential mechanism, return them all and pass `norm="linf"`.

    `norm` is "l1", "l2" or "linf". Outputs whose shape or keys differ are infinitely far apart.
    """
    _check_arguments(function, norm)
    cases = [_measure(function, pair, norm) for pair in list_of(aimed(pairs, function), "pairs")]
    if not cases:
        raise UsageError("pairs is empty: give at least one pair of neighbouring inputs")
    worst = max(cases, key=lambda case: case.value)
    for case in (worst, *cases[:_REPEATS]):
        if list(map(_coordinates, _measure(function, case.pair, norm).outputs)) != list(
            map(_coordinates, case.outputs)
        ):
            raise UsageError(
                "the function gives different outputs on one input: pass the query without its noise"
            )
    return worst


def _non_negative(value: Rational, name: str) -> Fraction:
    exact = as_typed(value, name)
    if exact < 0:
        raise UsageError(f"{name} must be at least 0, not {value!r}")
    return exact


def check_sensitivity(
    function: Function, pairs: Iterable[tuple[Any, Any]], *, at_most: Rational, norm: Norm = "l1"
) -> Report:
    """Decide whether `sensitivity` is at most `at_most` · (1 + 10⁻⁹), which allows for rounding."""
    bound, listed = _non_negative(at_most, "at_most"), list_of(aimed(pairs, function), "pairs")
    worst = sensitivity(function, listed, norm=norm)
    holds = worst.value <= bound * _SLACK
    return Report(
        verdict="holds" if holds else "violated",
        method="exact",
        claim=f"the {norm} sensitivity is at most {at_most}",
        scope=f"{len(listed):,} pair{'s' * (len(listed) > 1)}",
        reason=f"The largest distance is {float(worst.value):.10g}.",
        warnings=("Every pair gave two equal outputs: check that the pairs differ.",) * (worst.value == 0),
        witness=None if holds else worst,
    )


def _real(value: Rational, name: str) -> Any:
    return z3.RealVal(str(as_typed(value, name)))


def _neighbours(x: list[Any], y: list[Any], l1: Any, linf: Any, replace_one: bool) -> tuple[Any, str]:
    if (l1 is not None) + (linf is not None) + bool(replace_one) != 1:
        raise UsageError("say how neighbours differ with exactly one of l1=, linf= and replace_one=True")
    if replace_one:
        return z3.AtMost(*(a != b for a, b in zip(x, y, strict=True)), 1), "that differ in one entry"
    name, given = ("l1", l1) if linf is None else ("linf", linf)
    radius = _real(_non_negative(given, name), name)
    moves = [z3.FreshReal() for _ in x]
    covers = [z3.And(a - b <= move, b - a <= move) for a, b, move in zip(x, y, moves, strict=True)]
    limits = [z3.Sum(moves) <= radius] if linf is None else [move <= radius for move in moves]
    return z3.And(*covers, *limits), f"within {name} distance {given}"


@timed
def prove_sensitivity(
    function: Function,
    *,
    at_most: Rational,
    length: int,
    l1: Rational | None = None,
    linf: Rational | None = None,
    replace_one: bool = False,
    lower: Rational | None = None,
    upper: Rational | None = None,
    total: Rational | None = None,
    integers: bool = False,
    norm: Norm = "l1",
    into: Callable[[list[Any]], Any] = list,
    timeout: float = 60,
    max_paths: int = 1000,
) -> Report:
    """Prove a bound on the sensitivity of a piecewise linear function, over all vectors of one length.

    Histograms of 100 rows with one row replaced are `l1=2, lower=0, total=100, integers=True`. The code may
    do what `prove_view` allows.

    Args:
        at_most: The claimed sensitivity, checked with the same allowance as in `check_sensitivity`.
        l1, linf, replace_one: How neighbours differ: by a distance, or in any one entry. Give one.
        lower, upper: Bounds on every entry.
        total: The sum of the entries, such as the number of rows in a histogram.
        integers: Whether the entries are whole numbers.
        into: Converts the list that the function gets, such as `np.array`.
    """
    _check_arguments(function, norm)
    require_function(into, "into", "such as np.array")
    bound, prover = _non_negative(at_most, "at_most") * _SLACK, Prover(max_paths)
    kind = z3.IntVector if integers else z3.RealVector
    x, y = kind("x", whole(length, "length", 1)), kind("y", length)
    reals = [[z3.ToReal(entry) if integers else entry for entry in vector] for vector in (x, y)]
    near, relation = _neighbours(reals[0], reals[1], l1, linf, replace_one)
    terms = [prover.term(entry) for entry in x]
    scope = f"all {'integer' if integers else 'real'} vectors of length {length} {relation}"
    for name, limit, fact in (("lower", lower, z3.ArithRef.__ge__), ("upper", upper, z3.ArithRef.__le__)):
        if limit is not None:
            prover.facts.add(*(fact(entry, _real(limit, name)) for vector in reals for entry in vector))
            scope += f", {name} bound {limit}"
    if total is not None:
        prover.facts.add(*(z3.Sum(vector) == _real(total, "total") for vector in reals))
        terms[-1] = total - sum(terms[:-1], prover.term(0))  # So that dividing by the sum stays linear.
        scope += f", total {total}"

    def concrete(model: Any, vector: list[Any]) -> Any:
        values = [value_in(model, entry) for entry in vector]
        return into(values if integers else [float(v) if float(v) == v else Fraction(v) for v in values])

    def run() -> dict[tuple[Any, ...], Term]:
        return {
            place: prover.term(value) for place, value in _coordinates(function(into(list(terms)))).items()
        }

    chooser = random.Random(0)

    def somewhere(condition: Any, size: int) -> Any:
        """A model of `condition`, with as many entries as it allows drawn at random, up to about `size`."""
        low = -size + min(0, upper or 0) if lower is None else lower
        high = min(max(low, 0) + size, math.inf if upper is None else upper)
        step = 1 if integers else Fraction(1, 1024)
        wishes = [
            entry == _real(step * round(chooser.uniform(float(low), float(high)) / step), "a probe")
            for entry in chooser.sample(reals[0], length)
        ]
        return prover.model_near(condition, wishes)

    def confirm(model: Any, output: dict[tuple[Any, ...], Term]) -> None:
        def ordinary() -> list[Any]:
            found = _coordinates(function(concrete(model, x)))
            return [found.pop(place) for place in output] + list(found.values())

        prover.calls.append((concrete(model, x),))
        size = max([1.0, *(abs(float(value_in(model, entry))) for entry in x)])
        z3_values.confirm(model, list(output.values()), ordinary, size)

    def refute() -> Sensitivity | None:
        if prover.model(near, z3.Or([a != b for a, b in zip(x, y, strict=True)])) is None:
            raise UsageError(f"there are no two such vectors ({scope}): loosen the bounds")
        paths = prover.paths(run)
        places = list(paths[0][1])
        outputs = [z3.FreshReal() for _ in places]
        ways = []
        for condition, output in paths:
            if output.keys() != paths[0][1].keys():
                raise Undecided("The output's shape depends on the input. Return the same entries for all.")
            for model in (somewhere(condition, 10), *(prover.uneven(condition) if integers else ())):
                confirm(model, output)
            equal = (
                result == output[place].expression() for result, place in zip(outputs, places, strict=True)
            )
            ways.append(z3.And(condition, *equal))
        for size in _PROBE_SIZES:
            model = somewhere(z3.BoolVal(True), size)
            confirm(model, result_at(paths, model))
        others = [z3.FreshReal() for _ in places]
        on_x = z3.Or(ways)
        on_y = z3.substitute(on_x, *zip(x + outputs, y + others, strict=True))
        gaps = [z3.If(a >= b, a - b, b - a) for a, b in zip(outputs, others, strict=True)]

        def beyond(distance: Fraction) -> Any:
            if norm == "linf":
                return z3.Or([gap > _real(distance, "at_most") for gap in gaps])
            sizes = gaps if norm == "l1" else [gap * gap for gap in gaps]
            return z3.Sum(z3.RealVal(0), *sizes) > _real(distance if norm == "l1" else distance**2, "at_most")

        model = prover.model(near, on_x, on_y, beyond(bound))
        if model is None:
            return None
        # z3 favours pairs that barely break the bound. One that breaks it clearly is easier to read.
        model = prover.model(near, on_x, on_y, beyond(bound / _SLACK * Fraction(9, 8))) or model
        found = _measure(function, (concrete(model, x), concrete(model, y)), norm)
        if found.value <= bound:
            raise Undecided(
                "z3's counterexample fails on ordinary numbers. Remove rounding, type checks and state."
            )
        return found

    claim = f"the {norm} sensitivity is at most {at_most}"
    return decided(
        prover, refute, claim=claim, scope=scope, failure="A pair moves it further.", function=function
    )
