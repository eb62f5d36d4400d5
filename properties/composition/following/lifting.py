"""Any number, array or list of them as a tracked value."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from exactdp.properties.composition.bounds import arrays, patterns, precision
from exactdp.properties.composition.bounds.rows import Alignment, Rows
from exactdp.properties.composition.bounds.tracked import (
    DATA,
    NoRule,
    Tracked,
    constant,
    paired,
)
from exactdp.properties.composition.following.known import ATOMS
from exactdp.properties.composition.following.noise import Noises, Notes, Tactics
from exactdp.properties.composition.following.objects import (
    Noisy,
    Pair,
    identical,
    on_side,
    pair,
)
from exactdp.properties.composition.following.store import Divided, NotPlain


class Lifting(Noises):
    def __init__(self, tactics: Tactics, notes: Notes) -> None:
        super().__init__(tactics, notes)
        self.alignments: dict[tuple[int, int], Alignment] = {}
        self._joined: dict[tuple[Tracked, Tracked], Tracked] = {}  # so that parts of one are known as such

    def alike(self, first: Any, second: Any) -> bool:
        """Whether these, one on each input, seem to be the same row. A wrong answer only loosens a bound."""
        if first is second or (type(first) in ATOMS and type(second) in ATOMS):
            return identical(first, second)
        if type(first) is type(second) is tuple and len(first) == len(second):
            return all(map(self.alike, first, second))
        try:
            a, b = self.each_side(self.plain, Pair((first, second)))
            return bool(np.array_equal(a, b)) if type(a) is type(b) is np.ndarray else identical(a, b)
        except NotPlain:
            return False

    def alignment(self, lengths: tuple[int, int], first: Any = (), second: Any = ()) -> Alignment:
        """The first use of these lengths settles it."""
        if lengths not in self.alignments:
            shared = (self.alike(a, b) for a, b in zip(first, second, strict=False))
            start = next((place for place, same in enumerate(shared) if not same), min(lengths))
            self.alignments[lengths] = Alignment.of(start, lengths)
        return self.alignments[lengths]

    def operand(self, value: Any) -> Any:
        """As `numeric`, but noise that can still pay for a step stays as it is."""
        content = self.look(value)
        if type(content) is Noisy:
            return content
        if type(content) in (list, tuple) and content and type(self.home(content[0])) is Noisy:
            found = self.stacked_noise([self.look(item) for item in content])
            if found is not None:
                return found
        return self._numeric(value, content)

    def numeric(self, value: Any) -> Tracked | Rows:
        return self._numeric(value, self.look(value))

    def tracked(self, value: Any) -> Tracked:
        found = self.numeric(value)
        if isinstance(found, Rows):
            raise NoRule("an array whose length depends on the data is used whole; sum over its rows first")
        return found

    def _numeric(self, value: Any, content: Any) -> Tracked | Rows:
        kind = type(content)
        if kind is Noisy:
            content = self.release(content)
            kind = type(content)
        if kind is Rows and self.side is not None:
            raise NoRule("an array whose length depends on the data is used on one input only")
        if kind is Tracked and self.side is not None:
            # A branch on it would hide that the result depends on the coin.
            for source in content.sources - {DATA}:
                self.reveal(source.draw)
        if kind in (Tracked, Rows):
            return content  # type: ignore[no-any-return]
        if kind is Pair:
            return self._across(value)
        if kind not in (list, tuple, range):
            precision.notice(kind)
            return constant(content)
        try:
            return constant(_array(self.plain(value)))
        except Divided:
            return self._across(value)
        except NotPlain:
            return arrays.stacked([self.tracked(item) for item in content])

    def _across(self, value: Any) -> Tracked | Rows:
        try:
            first, second = (_array(each) for each in self.each_side(self.plain, value))
        except NotPlain:
            return self._computed_apart(value)
        if (
            type(first) is type(second) is np.ndarray
            and first.ndim
            and second.ndim
            and len(first) != len(second)
        ):
            return self.alignment((len(first), len(second)), first, second).rows(first, second)
        if type(first) is type(second) is np.ndarray and first.ndim == second.ndim > 1:
            if first.ndim == 2 and first.shape != second.shape:
                lengths = first.shape[1], second.shape[1]
                return replace(
                    self.alignment(lengths, first.T, second.T).rows(first.T, second.T), turned=True
                )
            orders = [np.argsort(np.abs(each.strides), kind="stable").tolist() for each in (first, second)]
            if orders[0] != orders[1]:
                raise NoRule("an array is laid out differently on the two inputs; copy it")
        for each in (first, second):
            precision.notice(type(each))
        return paired(first, second)

    def _computed_apart(self, value: Any) -> Tracked | Rows:
        first, second = self.each_side(self.look, value)
        if type(first) not in (list, tuple) or type(second) not in (list, tuple):
            sides = self.each_side(self.tracked, value)
            if sides not in self._joined:
                self._joined[sides] = patterns.across(*sides)
            return self._joined[sides]
        if len(first) == len(second):
            return arrays.stacked(
                [self.tracked(pair(on_side(a, 0), on_side(b, 1))) for a, b in zip(first, second, strict=True)]
            )
        alignment, side = (
            self.alignment((len(first), len(second)), first, second),
            int(len(first) < len(second)),
        )
        short, long = (first, second) if side else (second, first)
        start, extra = alignment.start, len(long) - len(short)
        items = []
        for place, item in enumerate(long):
            if start <= place < start + extra:
                with self.on(side):
                    own = self.tracked(item)
                items.append(
                    replace(own, ranges=(own.ranges[side],) * 2, diff=None, sources=frozenset(), uneven=False)
                )
            else:
                other = short[place if place < start else place - extra]
                a, b = (other, item) if side else (item, other)
                items.append(self.tracked(pair(on_side(a, 0), on_side(b, 1))))
        whole, shared = arrays.stacked(items), {each.kind for each in items[:start] + items[start + extra :]}
        if not shared or not (whole.kind in shared or len({each.kind for each in items}) == len(shared)):
            raise NoRule("the row that one input adds may decide an array's type; convert each with `float`")
        return Rows(whole, alignment.present)


def _array(value: Any) -> Any:
    if type(value) not in (list, tuple, range):
        return value
    try:
        return np.array(value)
    except (ValueError, TypeError, OverflowError):
        raise NoRule("a list that is not a regular array of numbers is used as one") from None
