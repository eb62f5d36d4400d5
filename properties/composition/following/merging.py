"""Merging the states of paths that parted on a released value."""

from __future__ import annotations

import copy
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from exactdp.properties.composition.bounds import clipping, near, spans
from exactdp.properties.composition.bounds.rows import Rows
from exactdp.properties.composition.bounds.spans import TINY, Span
from exactdp.properties.composition.bounds.tracked import (
    NO_NORMS,
    NUMERIC,
    Kind,
    NoRule,
    Tracked,
    Unfollowed,
    common_kind,
    constant,
    either,
    is_number,
    unknown,
)
from exactdp.properties.composition.following.known import MAPPINGS
from exactdp.properties.composition.following.lifting import Lifting
from exactdp.properties.composition.following.noise import LAPLACES
from exactdp.properties.composition.following.objects import (
    UNBOUND,
    Draw,
    Entry,
    Final,
    Lost,
    Noisy,
    Paid,
    Pair,
    Reused,
    State,
    Threshold,
    Use,
    identical,
    is_constant,
    is_frozen,
    is_instance,
    is_record,
    is_tuple,
    on_side,
)
from exactdp.properties.composition.following.store import Hold, holds_of, is_mutable
from exactdp.properties.composition.spots import spot_of

_MOST_STATES = 128
_UNMERGED = (
    "a value that depends on the data has a different form after each side of a branch; give it one form"
)


def _lost(error: Unfollowed) -> Lost:
    """The value whose merging was refused. That matters only if it is used."""
    if isinstance(error, Final):
        raise error
    reason = _UNMERGED if isinstance(error, NoRule) else str(error)
    return Lost(reason, refusal=Reused if isinstance(error, Reused) else Unfollowed)


def _widened(old: Span, new: Span) -> Span:
    lo = np.where(new.lo < old.lo, np.where(new.lo > 0, TINY, np.where(new.lo == 0, 0.0, -np.inf)), old.lo)
    hi = np.where(new.hi > old.hi, np.where(new.hi <= 0, 0.0, np.where(new.hi <= 1, 1.0, np.inf)), old.hi)
    return Span(lo[()], hi[()])


def _covers(old: Tracked, both: Tracked) -> bool:
    """Whether `both`, which takes in `old`, says no less than it."""
    facts = ("kind", "shape", "public", "wild", "numpy", "uneven", "sources", "boxed")
    if (
        old.made != ("",)
        or old.norms != NO_NORMS
        or any(getattr(old, name) != getattr(both, name) for name in facts)
    ):
        return False
    kept = near.widened(old.nearby, both.nearby) == old.nearby
    return kept and all(map(spans.covers, (*old.ranges, old.gap), (*both.ranges, both.gap)))


class Widening:
    """For a loop whose length is not known. Whatever it carries from round to round may be `token`."""

    def __init__(self) -> None:
        self.before: dict[int, Any] = {}  # the objects that were there at the start of the round
        self.token = unknown(Kind.INERT)
        self.own: dict[int, Tracked] = {}  # the values that it has made
        self.copies: set[int] = set()  # those of them that say no less than the ones they replace
        self.changed = False
        self.written: set[Any] = set()


class Merging(Lifting):
    listing = False  # whether a law is being listed, so that each state stands for one outcome

    def _in(self, state: State, work: Any, *args: Any) -> Any:
        outer, self.state = self.state, state
        try:
            return work(*args)
        finally:
            self.state = outer

    def merge(self, first: State, second: State, widening: Widening | None = None) -> State:
        """One state that stands for both, which are used up."""
        if self.listing:
            raise Unfollowed("the draws here are too entangled to list")
        merger = _Merger(self, first, second, widening)
        cells = {}
        for key in _differing(first.cells, second.cells):
            cells[key] = merger.entry(key, first.cells.get(key), second.cells.get(key))
        draws = merger.draws()
        shared = 0
        while (
            shared < min(len(first.cases), len(second.cases)) and first.cases[shared] == second.cases[shared]
        ):
            shared += 1
        facts = {key: fact for key, fact in first.facts.items() if second.facts.get(key) is fact}
        cost = first.cost.either(second.cost)
        merged = State(
            first.cells | cells,
            draws,
            facts,
            cost,
            first.cases[:shared],
            first.exit,
            max(each.cost.steps + each.idle for each in (first, second)) - cost.steps,
            marks=first.marks if first.marks is second.marks else first.marks | second.marks,
        )
        merged.paid = {
            key: Paid(own.whole, min(own.spent, other.spent), own.parts | other.parts)
            for key, own in first.paid.items()
            if (other := second.paid.get(key)) and other.whole == own.whole
        }
        merger.finish(merged)
        return merged

    def _differ(self, a: Any, b: Any) -> bool:
        """Whether merging these would lose a counter, a flag or a length, on which later steps may depend."""
        if a is b or a is UNBOUND or b is UNBOUND:
            return False
        if type(a) is type(b) and type(a) in (list, tuple, set, *MAPPINGS):
            if len(a) != len(b):
                return True
            return any(
                map(self._differ, a.values(), b.values()) if type(a) in MAPPINGS else map(self._differ, a, b)
            )
        counters = [each is None or isinstance(each, int | str | np.integer | np.bool_) for each in (a, b)]
        return a is None or b is None or (all(counters) and not identical(a, b))

    def _distinct(self, first: State, second: State) -> bool:
        self.work += 4
        for key, one in first.cells.items():
            other = second.cells.get(key)
            if other is not one:
                before = (
                    other.value
                    if other
                    else UNBOUND
                    if one.born or one.owner is None
                    else self._unwritten(one.owner)
                )
                if self._differ(one.value, before):
                    return True
        return any(
            entry.owner is not None
            and not entry.born
            and self._differ(entry.value, self._unwritten(entry.owner))
            for entry in map(second.cells.__getitem__, second.cells.keys() - first.cells.keys())
        )

    def gather(self, states: list[State], wholly: bool = False) -> list[State]:
        """Merge states, but keep apart those that differ both in their steps so far and in some counter."""
        if len(states) < 2 or (self.listing and not wholly):
            return states
        groups: dict[Hashable, dict[int, State]] = {}
        for state in states:
            group = groups.setdefault((state.exit, () if wholly else state.cases), {})
            steps = 0 if wholly else state.cost.steps + state.idle
            group[steps] = self.merge(group[steps], state) if steps in group else state
        found: list[State] = []
        for group in groups.values():
            kept: list[State] = []
            for _, state in sorted(group.items()):
                if kept and (len(kept) >= _MOST_STATES or not self._distinct(kept[-1], state)):
                    state = self.merge(kept.pop(), state)
                kept.append(state)
            found += kept
        return found

    def item_summary(self, container: Any) -> Tracked | None:
        """What is known of each item of a list of numbers."""
        content = self.look(container)
        if type(content) not in (list, tuple):
            return content.item if type(content) is Tracked else None
        found: Tracked | None = NOTHING
        for item in content:
            own = self.look(item)
            if is_mutable(own) or not (is_number(own) or type(own) in (Tracked, Noisy)):
                return None
            found = _item(found, self.tracked(item))
        return found

    def any_of(self, values: list[Any]) -> Any:
        """One of the values, by a public choice."""
        merger, found = _Merger(self, self.state, self.state, None), values[0]
        for value in values[1:]:
            found = merger.value(found, value)
        merger.finish(self.state)
        return found


class _Merger:
    """Joins a value of one state with a value of another."""

    def __init__(self, machine: Merging, first: State, second: State, widening: Widening | None) -> None:
        self.machine, self.states, self.widening = machine, (first, second), widening
        self.choice = object() if first is not second and widening is None and machine.side is None else None
        self.made: list[Tracked] = []
        self.levels: dict[tuple[Draw, Draw], Draw] = {}
        self.joined: dict[tuple[int, int, int | None], tuple[Any, Any, Any]] = {}

    def each(self, work: Any, a: Any, b: Any) -> tuple[Any, Any]:
        return self.machine._in(self.states[0], work, a), self.machine._in(self.states[1], work, b)

    def finish(self, merged: State) -> None:
        """What the new values hold is as it is now."""
        for value in self.made:
            value.holds = {
                key: hold if (entry := merged.cells.get(key)) is hold.entry else hold._replace(entry=entry)
                for key, hold in value.holds.items()
            }

    def entry(self, key: Any, one: Entry | None, other: Entry | None) -> Entry:
        some = one or other
        assert some is not None
        owner = some.owner
        if not (one and other) and (owner is None or some.born):
            if self.widening is None or one is not None:
                return replace(some, unsure=True) if owner is None and not some.unsure else some
            if owner is None:
                self.widening.changed = True
            return replace(some, unsure=owner is None)
        if not (one and other) and self.widening is None and (some.either or type(some.value) is Lost):
            return some
        if self.widening is not None and one is None and key not in self.widening.before:
            return some  # The object was made in the loop.
        a, b = (each.value if each else self.machine._unwritten(owner) for each in (one, other))
        unsure = any(each is not None and each.unsure for each in (one, other))
        if self.machine.side is not None and Pair in (type(a), type(b)):
            # The paths parted on one input only, so the other input's value is joined with its own.
            sides = []
            for side in (0, 1):
                with self.machine.on(side):
                    x, y = on_side(a, side), on_side(b, side)
                    unsure |= (x is UNBOUND) != (y is UNBOUND)
                    sides.append(self.value(x, y) if owner is None else self.contents(owner, x, y))
            value = sides[0] if sides[0] is sides[1] else Pair((sides[0], sides[1]))
        else:
            unsure |= (a is UNBOUND) != (b is UNBOUND)
            value = self.value(a, b) if owner is None else self.contents(owner, a, b)
        if self.widening is not None:
            self.widening.changed |= not self._kept(a, value) or (unsure and not (one and one.unsure))
            self.widening.written.add(key if owner is not None else None)
        unwritten = not (one and other) and type(owner) is np.ndarray and is_number(owner)
        return Entry(value, owner, some.born, unsure, unwritten and type(value) is not Pair)

    def _kept(self, old: Any, new: Any) -> bool:
        """Whether widening has left all that was known of a value."""
        assert self.widening is not None
        if old is new or id(new) in self.widening.copies:
            return True
        if type(old) is not type(new):
            return False
        if is_instance(old):
            old, new = vars(old), vars(new)
        if type(old) in MAPPINGS:
            old, new = list(old.values()), list(new.values())
        return (
            (type(old) is list or is_tuple(old)) and len(old) == len(new) and all(map(self._kept, old, new))
        )

    def value(self, a: Any, b: Any) -> Any:
        if a is b or b is UNBOUND or (is_constant(a) and identical(a, b)):
            return a
        if a is UNBOUND or type(a) is Lost:
            return b if a is UNBOUND else a
        key = id(a), id(b), self.machine.side
        if key not in self.joined or self.widening is not None:
            try:
                found = self._value(a, b)
            except Unfollowed as error:
                found = _lost(error)
            self.joined[key] = a, b, found
        return self.joined[key][2]

    def _value(self, a: Any, b: Any) -> Any:
        machine = self.machine
        machine.work += 4
        if type(a) is Pair and type(b) is Pair and all(map(_same, a.sides, b.sides)):
            return a
        a, b = machine.home(a), machine.home(b)
        if type(a) is type(b):
            if is_tuple(a) and len(a) == len(b):
                parts = list(map(self.value, a, b))
                return a if all(map(_is, parts, a)) else tuple.__new__(type(a), parts)
            if is_frozen(a) and is_instance(a) and list(vars(a)) == list(vars(b)):
                fields = {name: self.value(item, vars(b)[name]) for name, item in vars(a).items()}
                if all(map(_is, fields.values(), vars(a).values())):
                    return a if is_record(a) else self._tracked(a, b, None)
                made = object.__new__(type(a))
                vars(made).update(fields)
                return made
            if type(a) in (list, dict) and (items := self._lists(a, b)) is not None:
                return items
            if type(a) is Noisy and (level := self._threshold(a, b)) is not None:
                return level
        return self._tracked(a, b, None)

    def contents(self, owner: Any, a: Any, b: Any) -> Any:
        if a is b or type(a) is Lost:
            return a
        try:
            if type(a) is type(b) is list and len(a) == len(b):
                items = list(map(self.value, a, b))
                return a if all(map(_is, items, a)) else items
            if type(a) is type(b) and type(a) in MAPPINGS and identical(list(a), list(b)):
                made = copy.copy(a)
                for key, item in a.items():
                    made[key] = self.value(item, b[key])
                return a if all(map(_is, made.values(), a.values())) else made
            if type(a) is np.ndarray and identical(a, b):  # Equal sets may still grow into different orders.
                return a
            if type(a) is type(b) is Pair and all(map(_same_constants, a.sides, b.sides)):
                return a
            return self._tracked(owner, owner, a)
        except Unfollowed as error:
            return _lost(error)

    def _either(self, first: Tracked, second: Tracked) -> Tracked:
        if self.states[0] is not self.states[1] and first.shape == second.shape == ():
            first, second = (
                clipping.beside(value, (fact for _, fact in state.facts.values()))
                for value, state in zip((first, second), self.states, strict=True)
            )
        both = either(first, second)
        both.chosen_by, both.near = self.choice, near.chosen(both.near, first.near, second.near, self.choice)
        return both

    def _lists(self, a: Any, b: Any) -> Any:
        """Two lists or dicts of numbers as a third. It could be either, so none may change from now on."""
        first, second = self.each(self.machine.look, a, b)
        if self.widening or type(first) is not type(a) or type(second) is not type(a):
            return None
        keys = list(first) if type(a) is dict else None
        if len(first) != len(second) or (keys and not identical(keys, list(second))):
            return None
        first, second = (each.values() if keys else each for each in (first, second))
        if not all(type(each) in (Tracked, Noisy, int, float, np.float64) for each in (*first, *second)):
            return None
        self.machine.notes.merged_lists = True
        made: Any = list(map(self.value, first, second)) if self.machine.tactics.lists else []
        if Tracked not in map(type, made):
            return None
        made = dict(zip(keys, made, strict=True)) if keys else made
        self.machine.given |= {id(each): each for each in (a, b, made)}
        return made

    def _is_scalar(self, value: Any, which: int) -> bool:
        """Whether it is a float of which nothing more is known in its state. Long lists are mostly these."""
        if type(value) is not Tracked:
            return type(value) is float
        state = self.states[which]
        known = value.holds or id(value) in state.facts or id(value) in state.cells
        return value.kind is Kind.FLOAT and not value.mutable and not known

    def _tracked(self, a: Any, b: Any, old: Any) -> Any:
        """`a is b` if these are one object's contents, of which the first state's are `old`."""
        machine = self.machine
        if (
            self.widening is None
            and machine.side is None
            and a is not b
            and self._is_scalar(a, 0)
            and self._is_scalar(b, 1)
        ):
            return self._either(*(each if type(each) is Tracked else constant(each) for each in (a, b)))
        first, second = self.each(self._summary, a, b)
        rows = type(first) is Rows
        if (rows or type(second) is Rows) and (
            type(first) is not type(second)
            or (first.present, first.turned) != (second.present, second.turned)
        ):
            raise NoRule(_UNMERGED)
        x, y = (first.value, second.value) if rows else (first, second)
        if common_kind((x.kind, y.kind)) in NUMERIC:
            both = self._either(x, y)
        elif x.public and y.public and not rows:
            both = unknown(common_kind((x.kind, y.kind, Kind.INERT)))
            both.item = _item(x.item, y.item)
        else:
            raise NoRule(_UNMERGED)
        holds = [holds_of(x), holds_of(y)]
        if a is not b:
            holds += self.each(lambda handle: machine.holds([handle], True), a, b)
        for each in holds:
            both.holds = each | both.holds | {key: hold for key, hold in each.items() if hold.itself}
        if a is b:
            both.holds = {key: hold for key, hold in both.holds.items() if hold.handle is not a}
        if self.widening is not None:
            if rows:
                return Lost(_UNMERGED)
            return self._widened(old, x, both, a) if a is b else self._widened(a, x, both, None)
        self.made.append(both)
        return replace(first, value=both) if rows else both

    def _widened(self, old: Any, known: Tracked, both: Tracked, owner: Any) -> Any:
        widening = self.widening
        assert widening is not None
        holds = {
            key: hold
            for key, hold in both.holds.items()
            if key in widening.before and key not in widening.own
        }
        if (
            both.mutable
            and (owner is None or both.kind not in NUMERIC or widening.own.keys() & both.holds)
            and owner is not widening.token
        ):
            holds[id(widening.token)] = Hold(widening.token, None, True)
        if both.item is not None and known.item is not None and not _covers(known.item, both.item):
            both.item = replace(
                both.item,
                ranges=(_widened(known.item.span, both.item.span),) * 2,
                made=("",),
                near=near.widened(known.item.nearby, both.item.nearby),
            )
        elif both.item is not None and known.item is not None:
            both.item = known.item
        same_holds = all(
            key in known.holds and known.holds[key].itself >= hold.itself for key, hold in holds.items()
        )
        if id(old) in widening.own and same_holds and _covers(known, both) and both.item is known.item:
            # A copy, since what is learnt of the old value later says nothing of the new one.
            both = replace(known, origin=None, holds=dict(known.holds))
            widening.own[id(both)] = both
            widening.copies.add(id(both))
            self.made.append(both)
            return both
        widening.own[id(both)] = both
        if known.shape == both.shape and known.made == ("",):
            both.near = near.widened(known.nearby, both.nearby)
            both.ranges = _widened(known.ranges[0], both.ranges[0]), _widened(known.ranges[1], both.ranges[1])
            both.diff = both.diff and _widened(known.gap, both.diff)
        if both.kind is Kind.BOOL:
            both.ranges = (spans.UNIT,) * 2
        both.holds, both.made, both.norms = holds, ("",), NO_NORMS
        self.made.append(both)
        return both

    def _summary(self, handle: Any) -> Tracked | Rows:
        """A tracked value that stands for the object."""
        machine = self.machine
        content = machine.look(handle)
        contents = machine.each_side(machine.look, handle) if type(content) is Pair else (content,)
        if all(type(each) in (Tracked, Rows, Noisy) or is_number(each) for each in contents):
            return machine.numeric(handle)
        reached = machine.reach([handle])
        if reached.secret or reached.closures or reached.generators:
            raise NoRule(_UNMERGED)
        inside = [each for each in reached.objects.values() if each is not handle]
        value = unknown(Kind.ANY if reached.foreign else Kind.INERT, holds=machine.holds(inside, False))
        value.item = machine.item_summary(handle)
        return value

    def _threshold(self, a: Noisy, b: Noisy) -> Noisy | None:
        """Two thresholds of one line, each in use on its own paths, as one."""
        if len(a.draws) != 1 or len(b.draws) != 1 or a.shape or b.shape or self.machine.side is not None:
            return None
        # Only a merge of two states retires the old draws, and a loop would make a new one in each round.
        if self.states[0] is self.states[1] or self.widening is not None or a.noise not in LAPLACES:
            return None
        x, y = self.each(self.machine.use_of, a.draws[0], b.draws[0])
        alike = (a.noise, a.key, a.sign) == (b.noise, b.key, b.sign) and a.key is not None
        for state, level, own, used in ((self.states[0], a, x, y), (self.states[1], b, y, x)):
            if own is Use.FRESH and type(used) is Threshold and alike and level.centre.public:
                # One was drawn just after a hit. It is paid for now, as it would be at its first use.
                self.machine._in(state, lambda: self.machine.start_threshold(level.draws[0], used))  # noqa: B023
                x = y = used
        if x is y is Use.FRESH and alike and a.centre.public and b.centre.public and a.draws != b.draws:
            pass
        elif not (alike and type(x) is type(y) is Threshold and replace(x, spent=0) == replace(y, spent=0)):
            return None
        places = {spot_of(place): place for each in (a, b) for place in each.draws[0].places}
        both = Draw(a.draws[0].place, places=tuple(places.values()))
        draw = self.levels.setdefault((a.draws[0], b.draws[0]), both)
        if sum(old is a.draws[0] or new is b.draws[0] for old, new in self.levels) > 1:
            del self.levels[a.draws[0], b.draws[0]]
            return None
        return replace(
            a,
            centre=either(a.centre, b.centre),
            scale=min(a.scale, b.scale),
            draws=(draw,),
            core=None,
            widest=max(a.widest, b.widest),
        )

    def draws(self) -> dict[Draw, Any]:
        """A step that only one state has paid for is charged to the other too, if it could still use it."""
        machine, (first, second) = self.machine, self.states
        renamed: dict[Draw, Any] = {}
        for (a, b), draw in self.levels.items():
            x, y = self.each(machine.use_of, a, b)
            if type(x) is type(y) is Threshold:
                renamed[draw] = replace(x, spent=max(x.spent, y.spent))
            else:
                renamed[draw] = Use.FRESH if x is y is Use.FRESH else Use.BURNT
            renamed[a] = renamed[b] = Use.BURNT
        for draw in [each for each in _differing(first.draws, second.draws) if each not in renamed]:
            for spent, other in ((first, second), (second, first)):
                use, exists = spent.draws.get(draw), draw in other.draws or draw.whole in other.draws
                if exists and machine._in(other, machine.use_of, draw) is Use.FRESH:
                    if type(use) is Noisy and machine._in(other, machine.is_fresh, use):
                        machine._in(other, machine.release, use)
                    elif type(use) is Threshold:
                        machine._in(other, machine.start_threshold, draw, use)
        draws = first.draws | second.draws
        for draw in _differing(first.draws, second.draws):
            x, y = first.draws.get(draw), second.draws.get(draw)
            if x is None or y is None:
                unpaid = (
                    type(x or y) in (Noisy, Threshold)
                    and draw.whole in (second if y is None else first).draws
                )
                draws[draw] = Use.BURNT if unpaid else x or y
            elif type(x) is type(y) is Threshold and replace(x, spent=0) == replace(y, spent=0):
                draws[draw] = replace(x, spent=max(x.spent, y.spent))
            elif Use.FRESH in (x, y) and {x, y} <= {Use.FRESH, Use.REVEALED, Use.SPLIT}:
                draws[draw] = y if x is Use.FRESH else x
            else:
                draws[draw] = Use.BURNT
        if self.widening is not None:
            self.widening.changed |= any(draws[draw] != use for draw, use in first.draws.items())
        return draws | renamed


NOTHING = unknown(Kind.INERT)  # the item of an empty list


def _item(a: Tracked | None, b: Tracked | None) -> Tracked | None:
    """It may come to stand for other items too, so it is never one of these values, nor made like one."""
    if a is None or b is None:
        return None
    if a is NOTHING or b is NOTHING:
        only = b if a is NOTHING else a
        return only if only is NOTHING else replace(only, made=("",), origin=None)
    if common_kind((a.kind, b.kind)) not in NUMERIC or a.mutable or b.mutable:
        return None
    return replace(either(a, b), made=("",))


def _differing(first: dict[Any, Any], second: dict[Any, Any]) -> list[Any]:
    """In a fixed order, since merging releases noise."""
    keys = {key for key, _ in first.items() ^ second.items()}
    return list(filter(keys.__contains__, first | second)) if len(keys) > 1 else list(keys)


def _is(a: Any, b: Any) -> bool:
    return a is b


def _same_constants(a: Any, b: Any) -> bool:
    """Whether two containers hold the same things, none of which can be changed."""
    if type(a) not in (list, set, *MAPPINGS):
        return a is b
    return all(map(is_constant, a.items() if type(a) in MAPPINGS else a)) and identical(a, b)


def _same(a: Any, b: Any) -> bool:
    return a is b or (is_constant(a) and identical(a, b))
