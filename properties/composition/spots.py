"""Where in the source each step is taken, so that plain runs can be coupled there."""

from __future__ import annotations

import ast
from enum import Enum
from types import FunctionType
from typing import Any, NamedTuple

from exactdp.properties.composition.cost import Place

End = tuple[str, int, int]  # a file, and the line and the column at which a call ends


class Spot(NamedTuple):
    """Syntax in a function, when it is reached through these calls."""

    function: Any
    node: ast.AST
    callers: tuple[End, ...]

    @property
    def route(self) -> tuple[End, ...]:
        return (*self.callers, end_of(self.function, self.node))


def end_of(function: FunctionType, node: Any) -> End:
    return function.__code__.co_filename, node.end_lineno, node.end_col_offset


class Located(tuple[str, int]):
    """A `Place` that knows its spot."""

    spot: Spot


def located(spot: Spot) -> Place:
    place = Located((spot.function.__code__.co_filename, spot.node.lineno))  # type: ignore[attr-defined]
    place.spot = spot
    return place


def spot_of(place: Place) -> Spot | None:
    return place.spot if isinstance(place, Located) else None


class Role(Enum):
    SECRET = "a draw that pays for a step"
    SAMPLE = "coins, one for each row; the detail is where the rows part, and how many each input has"
    RELEASE = "a noisy value, or a comparison of one; the detail is where it is first used"
    IDLE = "the same with no data under the noise; the detail also has where the noise was drawn"
    BEST = "a noisy max"
    FINITE = "a small function of finite draws"
    FORK = "a test of a released value, of which both outcomes are followed"
    DECIDED = "a test whose outcome is known, on some path"
    SIDED = "a test that is made on one input alone"


class Mark(NamedTuple):
    role: Role
    spot: Spot
    detail: Any = None
