"""Items and iteration, for containers and arrays that may hold tracked values."""

from __future__ import annotations

import copy
import operator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from exactdp.properties.composition.bounds import arrays, clipping, elementwise, rows, spans
from exactdp.properties.composition.bounds.rows import Rows
from exactdp.properties.composition.bounds.spans import ALL, Span
from exactdp.properties.composition.bounds.tracked import (
    NUMERIC,
    WHOLE,
    Kind,
    NoRule,
    Tracked,
    Unfollowed,
    settled,
    unknown,
)
from exactdp.properties.composition.following.arithmetic import Arithmetic
from exactdp.properties.composition.following.known import MAPPINGS
from exactdp.properties.composition.following.merging import NOTHING
from exactdp.properties.composition.following.natives import Native
from exactdp.properties.composition.following.noise import Coin
from exactdp.properties.composition.following.objects import (
    Diverged,
    Noisy,
    Pair,
    Stream,
    is_constant,
    is_instance,
    is_tuple,
    on_side,
    pair,
)
from exactdp.properties.composition.following.store import Divided, NotPlain, holding, is_mutable

_SECRET_INDEX = "an index depends on the data and on an earlier release"
_MOST_ITEMS = 10**7


class Item(NamedTuple):
    value: Any
    only: int | None = None  # the one input that has it


def _by_rows(mask: Tracked, array: Tracked) -> Tracked:
    """A vector with one entry for each of the array's rows, shaped to broadcast on those."""
    return arrays.rearranged(lambda each: each.reshape(-1, *[1] * (len(array.known_shape()) - 1)), [mask])


class Containers(Arithmetic):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._masks: dict[tuple[int, int], tuple[Any, Any, Tracked]] = {}

    def special(self, receiver: Any, name: str, *args: Any) -> Any:
        kind = type(self.home(receiver))
        if not hasattr(kind, name):  # Python may fall back on another method.
            raise Unfollowed(f"`{kind.__name__}` has no `{name}`; define it")
        return self.single(self.invoke(self.bound(receiver, name), list(args), {}))

    def shallowly(self, work: Any, *args: Any) -> Any:
        """A built-in container's own operation, which looks at none of its values."""
        try:
            return work(*args)
        except (LookupError, TypeError, ValueError) as error:
            self.throw(error, native=True)

    def key(self, value: Any) -> Any:
        found = self.plain(value)
        if not is_constant(found) and not callable(found) or is_instance(found):
            raise Unfollowed("a key is not a number, a text or a tuple of them")
        return found

    def is_own_object(self, value: Any) -> bool:
        return is_instance(self.home(value)) and type(self.look(value)) is dict

    def item(self, container: Any, index: Any) -> Any:
        content = self.look(container)
        if self.is_own_object(container):
            return self.special(container, "__getitem__", index)
        first = self.each_side(self.look, container)[0] if type(content) is Pair else content
        if type(first) not in (list, *MAPPINGS) and not is_tuple(first):
            if type(content) is Pair and type(first) is Tracked and not first.shape and is_constant(index):
                return self.apart(lambda: self.item(container, index))
            return self.compute(
                operator.getitem, [container, index], {}, lambda: self._entries(container, index)
            )
        try:
            key = self.key(index)
            if type(content) is Pair:
                raise Divided
        except Divided:
            try:
                self.each_side(self.plain, index)
            except NotPlain:
                return self._any_item(container, index)
            return self.apart(lambda: self.item(container, index))
        except NotPlain:
            return self._any_item(container, index)
        if getattr(content, "default_factory", None) is not None and key not in content:
            self.store(container, key, self.single(self.invoke(content.default_factory, [], {})))
        return self.shallowly(operator.getitem, self.look(container), key)

    def _any_item(self, container: Any, index: Any) -> Any:
        trouble = NoRule(_SECRET_INDEX)
        self.public_reach([index], trouble)
        self.may_raise()
        content, place = self.look(container), self.look(index)
        mapping = type(self.each_side(self.look, container)[0]) in MAPPINGS
        if type(place) is slice or (mapping and type(self.each_side(self.look, container)[0]) is not dict):
            return self.publicly(operator.getitem, [container, index], {}, trouble, writes=mapping)
        if type(place) is Tracked and place.kind not in NUMERIC and not mapping and place.shape != ():
            if not self.reach([container]).secret:  # It may be a slice.
                return self.publicly(operator.getitem, [container, index], {}, trouble)
            raise NoRule("the data are indexed by a value of unknown type; pass that through `int`")
        if mapping:
            keys = self.items(container)
            if keys is None or any(type(each.value) is Pair or each.only is not None for each in keys):
                raise NoRule("the keys of a dict depend on the data, so a look-up could fail on one input")
            values = [self.item(container, each.value) for each in keys]
        else:
            values = list(content) if type(content) is not Pair else self.evenly(container)
            if type(place) is Tracked and place.kind in WHOLE and 0 <= place.span.lo < len(values):
                values = values[int(place.span.lo) : int(min(place.span.hi, len(values))) + 1]
        if not values:
            self.throw(LookupError("an empty container is indexed"), native=True)
        return self.any_of(values)

    def as_numpy(self, value: Tracked) -> None:
        """The value is used as only NumPy's can be, so that a number of Python's raises."""
        if value.uneven:
            raise NoRule(
                "the type of a value may depend on the data; convert it with `np.asarray(..., float)`"
            )
        if not value.numpy:
            self.may_raise()

    def may_lack_items(self, value: Any) -> None:
        """A number has none, and its error names its type."""
        if type(value) is Tracked and value.shape == () and not value.public:
            raise NoRule("a number that depends on the data is used as a list")
        self.may_raise()

    def _entries(self, container: Any, index: Any) -> Any:
        content = self.look(container)
        if (
            type(content) is Noisy
            and type(index) is int
            and (self.side is None)
            and (not self.tactics.eager)
            and ((row := self.row_of(content, index)) is not None)
        ):
            return row
        if type(content) is Tracked and content.item is not None and content.item is not NOTHING:
            place = self.look(index)
            if type(place) is int or (
                type(place) is Tracked and place.public and place.kind is Kind.INT and place.shape == ()
            ):
                self.may_raise()
                return replace(content.item)
        if type(content) is range:
            place = self.look(index)
            if (
                content
                and type(place) is Tracked
                and place.public
                and place.kind is Kind.INT
                and not place.mutable
            ):
                self.may_raise()
                return replace(self.tracked(self.any_of([content[0], content[-1]])), made=("",))
            raise NoRule(_SECRET_INDEX)
        array = self.numeric(container)
        arrays.require_numeric(array.value if isinstance(array, Rows) else array)
        if type(content) in (Tracked, Noisy) and isinstance(array, Tracked):
            self.as_numpy(array)
        try:
            key = self.plain(index)
        except (NotPlain, Divided):
            found, view = self._by_tracked(array, container, index)
        else:
            parts = key if type(key) is tuple else (key,)
            view = not any(type(part) in (list, np.ndarray) for part in parts)
            if isinstance(array, Rows):
                found = rows.columns(array, key)
            elif array.shape is None:
                self.may_raise()
                found = arrays.picked(array, None)
            else:
                found = arrays.rearranged(lambda entries: entries[key], [array])
        return holding(found, self.holds([container], True)) if view and is_mutable(found) else found

    def _by_tracked(self, array: Tracked | Rows, container: Any, index: Any) -> tuple[Tracked | Rows, bool]:
        """The entries, and whether they may be a view."""
        content = self.look(index)
        parts = list(content) if type(content) is tuple else [index]
        if (
            all(type(each) is slice and is_constant(each) and (each == slice(None)) for each in parts[1:])
            and type(self.look(parts[0])) is not slice
            and ((found := self._selected(array, parts[0])) is not None)
        ):
            return found, found.shape is None or not self.tracked_shape(parts[0])
        if len(parts) == 2 and parts[1] is None and type(masked := self._selected(array, parts[0])) is Rows:
            indexed = [slice(None)] * len(self.tracked_shape(parts[0]))
            return rows.columns(masked, (*indexed, None)), False
        self.public_reach([index], NoRule(_SECRET_INDEX))
        self.may_raise()
        whole = array.value if isinstance(array, Rows) else array
        if isinstance(array, Rows) and (
            array.turned or not (is_constant(parts[0]) and parts[0] == slice(None))
        ):
            raise NoRule(rows.MIXED_UP)
        key, axes, dummies, basic, fancy = [], [], [], whole.shape is not None, False
        for part in parts:
            try:
                key.append(self.plain(part))
                dummies.append(key[-1])
                basic = basic and (type(key[-1]) is slice or type(key[-1]) is int)
            except NotPlain:
                own = self.numeric(part) if type(self.look(part)) is list else self.look(part)
                fancy |= (
                    type(own) is Tracked and (bool(own.shape) or own.item is not None) and own.kind in WHOLE
                )
                counted = (
                    type(own) is Tracked and own.kind in (Kind.INT, Kind.NARROW) and own.shape is not None
                )
                dummies.append(np.zeros(own.shape, int) if counted else NotImplemented)
                basic = basic and counted and own.shape == ()
                axes.append(sum(type(each) is slice for each in key))
                key.append(slice(None))
        if basic:
            result = arrays.rearranged(lambda entries: entries[tuple(key)], [whole])
            for axis in reversed(axes):
                result = arrays.along(result, axis)
            return (Rows(result, array.present) if isinstance(array, Rows) else result), True
        if isinstance(array, Rows):
            raise NoRule(rows.MIXED_UP)
        shape = None
        if whole.shape is not None and not any(each is NotImplemented for each in dummies):
            shape = arrays.rearranged(lambda entries: entries[tuple(dummies)], [whole]).shape
        vector = fancy and shape is None and whole.public and len(parts) == len(whole.shape or ()) == 1
        vector = vector and len(self.tracked_shape(parts[0]) or ()) == 1
        item = arrays.picked(whole, ()) if vector else None
        boxed = fancy or any(each is Ellipsis for each in key)
        return replace(arrays.picked(whole, shape), boxed=boxed, item=item), not fancy

    def tracked_shape(self, value: Any) -> Any:
        content = self.look(value)
        return content.shape if type(content) is Noisy else self.numeric(value).shape

    def _selected(self, array: Tracked | Rows, index: Any) -> Tracked | Rows | None:
        """Rows by a mask, or by places that depend on the data."""
        content = self.look(index)
        base = array.present if isinstance(array, Rows) else None
        whole = array.value if isinstance(array, Rows) else array
        if not whole.shape or (isinstance(array, Rows) and array.turned) or self.side is not None:
            return None
        if (
            type(content) is Noisy
            and content.rate is not None
            and (content.shape == whole.shape[:1])
            and (content.present is base)
            and (base is not None or not whole.public)
        ):
            return Rows(whole, self._sampled(base, content))
        found = self.numeric(index)
        if isinstance(found, Rows) and found.turned:
            raise NoRule(rows.MIXED_UP)
        mask = found.value if isinstance(found, Rows) else found
        if (
            mask.kind is Kind.BOOL
            and mask.shape == whole.shape[:1]
            and (found.present if isinstance(found, Rows) else None) is base
        ) and (base is not None or not (whole.public and mask.public)):
            kept = clipping.given(whole, _by_rows(mask, whole), True)
            return Rows(kept, self._masked(base, mask))
        if found is mask and mask.public:
            return None
        count = whole.shape[0]
        if (
            base is not None
            or mask.kind not in (Kind.INT, Kind.NARROW)
            or not spans.covers(Span(-count, count - 1), mask.span)
        ):
            raise NoRule(_SECRET_INDEX)
        any_row = arrays.along(whole, 0)
        place = arrays.rearranged(
            lambda places: places.reshape(mask.known_shape() + (1,) * (len(whole.known_shape()) - 1)), [mask]
        )
        result = arrays.rearranged(
            lambda row: np.broadcast_to(row, (*mask.known_shape(), *row.shape)), [any_row]
        )
        fixed_place = np.broadcast_to(spans.is_zero(place.gap), result.known_shape())
        same = fixed_place & spans.is_zero(result.gap)
        result = replace(
            result,
            diff=spans.choose(fixed_place, result.gap, ALL),
            sources=whole.sources | mask.sources,
            made=("rows", whole),
        )
        result.norms = (np.inf, np.inf)
        result = settled(result, same)
        return Rows(result, found.present) if isinstance(found, Rows) else result

    def _masked(self, base: Tracked | None, mask: Tracked) -> Tracked:
        """Which rows a mask leaves. Arrays cut by one mask get one answer, by which they go together."""
        key = id(base), id(mask)
        if key not in self._masks:
            self._masks[key] = (
                base,
                mask,
                mask if base is None else elementwise.apply("logical_and", base, mask),
            )
        return self._masks[key][2]

    def _sampled(self, base: Tracked | None, coins: Noisy) -> Tracked:
        """The same for coins. That of the added row stays secret, and the others need not."""
        assert coins.rate is not None
        draw, lengths = (
            coins.draws[0],
            next((key for key, each in self.alignments.items() if each.present is base), (0, 0)),
        )
        if coins.sample is None:
            coins.sample = self._masked(base, unknown(Kind.BOOL, coins.shape, numpy=True))
            if abs(lengths[0] - lengths[1]) == 1 and not self.tactics.eager:
                coin = Coin(
                    draw, min(float(spans.up(float(coins.rate))), 1.0), int(lengths[0] < lengths[1]), coins
                )
                coins.sample = replace(coins.sample, sources=frozenset([coin]))
        if not any(type(source) is Coin for source in coins.sample.sources):
            self.reveal(draw)
        return coins.sample

    def store(self, container: Any, index: Any, value: Any) -> None:
        content = self.look(container)
        if self.is_own_object(container):
            self.special(container, "__setitem__", index, value)
            return
        first = self.each_side(self.look, container)[0] if type(content) is Pair else content
        if type(first) in (list, *MAPPINGS):
            self._store_item(container, index, value)
            return
        try:
            self.changing(operator.setitem, [container, index, value], {})
            return
        except NotPlain:
            pass
        if type(first) is Tracked and first.kind not in NUMERIC:
            self.loosely(Native("__setitem__"), container, [index, value])
            return
        if self.side is None and (merged := self._row_by_row(container, index, value)) is not None:
            self.write(container, self._as_stored(container, merged))
            return
        target, source = self.tracked(container), self.tracked(value)
        if source.kind is Kind.ANY:
            self.publicly(float, [value], {}, NoRule("an object of unknown type is stored in an array"))
            source = unknown(Kind.INERT)
        try:
            key, known = self.plain(index), target.shape is not None and source.shape is not None
        except (NotPlain, Divided):
            self.public_reach([index], NoRule(_SECRET_INDEX))
            key, known = None, False
        if not (known and arrays.keeps(target, source)) or self.side is None:
            self.may_raise()
        self.write(container, arrays.overwritten(target, source, key, known))

    def _row_by_row(self, container: Any, index: Any, value: Any) -> Any:
        """The array after `array[mask] = value`, or after `array[np.arange(len(array)), places] = value`."""
        parts = index if type(index) is tuple else (index,)
        if not all(type(self.each_side(self.look, each)[0]) in (np.ndarray, Tracked, Rows) for each in parts):
            return None
        target, key = self.numeric(container), self.numeric(parts[-1])
        source: Any = self.numeric(value)
        base, shape = target.present if isinstance(target, Rows) else None, target.shape or ()
        whole, own = (each.value if isinstance(each, Rows) else each for each in (target, key))
        if (
            (key.present if isinstance(key, Rows) else None) is not base
            or not shape
            or own.shape != shape[:1]
        ):
            return None
        if len(parts) == 1 and own.kind is Kind.BOOL and isinstance(source, Rows):
            if source.present is not self._masked(base, own) or source.turned:
                return None
            source = source.value
        elif source.shape != () or (base is None and own.public):
            return None
        if len(parts) == 1 and own.kind is Kind.BOOL:
            test = _by_rows(own, whole)
        elif (
            len(parts) == len(shape) == 2 and own.kind is Kind.INT and self._is_every_row(parts[0], container)
        ):
            test = arrays.indicators(own, shape[1])
        else:
            return None
        if (
            source.shape not in ((), shape)
            or not arrays.keeps(whole, source)
            or getattr(target, "turned", False)
        ):
            return None
        operands = [test, source, whole]
        if base is not None:
            operands = [Rows(each, base) if each.shape else each for each in operands]
        return self.applied("where", operands)

    def _is_every_row(self, index: Any, container: Any) -> bool:
        try:
            found = self.each_side(self.plain, (index, container))
        except NotPlain:
            return False
        return all(own.dtype.kind == "i" and own.tolist() == list(range(len(array))) for own, array in found)

    def scatter(self, container: Any, places: Any, values: Any) -> None:
        """Add each value to the array's row at its place."""
        target, index, amounts = self.tracked(container), self.numeric(places), self.numeric(values)
        if not target.shape or is_tuple(self.each_side(self.look, places)[0]):
            raise NoRule(_SECRET_INDEX)
        if isinstance(index, Tracked) and isinstance(amounts, Tracked):
            one = index.shape == ()
            index, amounts = (
                arrays.expanded(each, 0) if one and (each is index or each.shape) else each
                for each in (index, amounts)
            )
            terms = arrays.scattered(index, amounts, target.shape)
            added = arrays.rearranged(lambda entries: entries[0], [terms]) if one else arrays.total(terms, 0)
        elif isinstance(index, Rows) and (
            amounts.shape == ()
            or (isinstance(amounts, Rows) and amounts.present is index.present and not amounts.turned)
        ):
            own = amounts.value if isinstance(amounts, Rows) else amounts
            added = rows.total(Rows(arrays.scattered(index.value, own, target.shape), index.present))
        else:
            raise NoRule(rows.MIXED_UP)
        if not arrays.keeps(target, added):
            raise NoRule("a value that depends on the data is stored in an array of another type")
        self.write(container, self._as_stored(container, self.applied("add", [target, added])))

    def _store_item(self, container: Any, index: Any, value: Any) -> None:
        content = self.look(container)
        try:
            key = self.key(index)
            if type(content) is Pair:
                raise Divided
        except (Divided, NotPlain):
            try:
                self.each_side(self.plain, index)
            except NotPlain:
                self._store_anywhere(container, index, value)
            else:
                self.apart(lambda: self._store_item(container, index, value))
            return
        changed = copy.copy(content)
        self.shallowly(operator.setitem, changed, key, self.evenly(value) if type(key) is slice else value)
        self.write(container, changed)

    def _store_anywhere(self, container: Any, index: Any, value: Any) -> None:
        place = self.look(index)
        if (
            type(self.each_side(self.look, container)[0]) is list
            and type(place) is Tracked
            and place.kind in WHOLE
        ):
            self.public_reach([index], NoRule(_SECRET_INDEX))
            self.may_raise()
            self.write(container, [self.any_of([old, value]) for old in self.evenly(container)])
        else:
            self.loosely(Native("__setitem__"), container, [index, value])

    def loosely(self, method: Native, container: Any, args: list[Any]) -> Any:
        """A built-in container's writing method, with public values. It changes only the container itself."""
        trouble = NoRule("a container that holds the data is changed in a way that depends on a release")
        reached = self.public_reach([container, *args], trouble)
        content = self.look(container)
        if (
            reached.closures
            or (type(content) is Tracked and content.kind is Kind.ANY)
            or (reached.foreign and method.__name__ not in ("append", "__setitem__"))
        ):
            return self.publicly(method, [container, *args], {}, trouble, writes=True)
        self.may_raise()
        item = self.item_summary(container)
        if (
            method.__name__ in ("pop", "remove")
            and type(content) is list
            and len(args) == 1
            and item not in (None, NOTHING)
        ):
            # One item goes, so each place has its own item or the next.
            self.write(container, [self.any_of(list(each)) for each in pairwise(content)])
            return replace(item) if method.__name__ == "pop" else None
        if method.__name__ == "append" and item is not None:
            item = self.item_summary([item, *args] if item is not NOTHING else args)
        elif method.__name__ not in ("remove", "pop", "sort", "reverse", "clear"):
            item = None
        self.spoil([hold.handle for hold in self.holds([container], True).values() if hold.itself], args)
        handle = self.home(container)
        if type(handle) is list and item is not None:
            self.set(id(handle), replace(self.look(handle), item=item), handle)
        self.may_raise()
        if method.__name__ == "pop" and item is not None and item is not NOTHING:
            return replace(item)
        return unknown(
            Kind.ANY if reached.foreign else Kind.INERT, holds=self.holds(reached.objects.values(), True)
        )

    def iterable(self, value: Any) -> Any:
        """For an object with methods of its own, its iterator, which knows what it reads."""
        if type(self.look(value)) is Pair:
            own = any(self.each_side(self.is_own_object, value))
            return self.apart(lambda: self.iterable(value)) if own else value
        if not self.is_own_object(value):
            return value
        self._require_idle_length(value)
        found = self.special(value, "__iter__")
        if is_instance(self.home(found)):
            raise Unfollowed("an iterator with its own `__next__` is not followed; use a generator")
        return found

    def _require_idle_length(self, value: Any) -> None:
        """`list` and the like ask an object for its length as they please, so that must change nothing."""
        for name in ("__len__", "__length_hint__"):
            if hasattr(type(self.home(value)), name):
                before = dict(self.state.cells)
                self.special(value, name)
                for key, entry in self.state.cells.items():
                    if entry is not before.get(key) and (key in before or not entry.born):
                        raise Unfollowed(f"`{name}` changes something; do that before the object is used")

    def listed(self, value: Any) -> list[Any] | None:
        """The items on the present input, or None if their number is not known."""
        content = self.look(value)
        kind = type(content)
        if self.is_own_object(value):
            return self.listed(self.iterable(value))
        if kind is Stream:
            return list(self.consume(content))
        if kind is Rows:
            raise NoRule("a loop runs over rows whose number depends on a release; work on the whole array")
        if kind in (Tracked, Noisy):
            if not content.shape or (kind is Noisy and (content.places or content.present is not None)):
                return None
            return [self.item(value, place) for place in range(content.shape[0])]
        if kind in (list, *MAPPINGS) or is_tuple(content):
            return list(content)
        if kind is range and len(content[: _MOST_ITEMS + 1]) > _MOST_ITEMS:
            raise Unfollowed("a loop is too long to follow")
        return list(self.natively(list, [value], {}, True))

    def items(self, value: Any) -> list[Item] | None:
        """The items on both inputs, matched up."""
        if type(self.look(value)) is not Pair:
            found = self.listed(value)
            return None if found is None else list(map(Item, found))
        both = self.apart(lambda: self.listed(value))
        first, second = on_side(both, 0), on_side(both, 1)
        if first is None or second is None:
            raise Diverged("the data decide what a loop runs over")
        start = min(len(first), len(second))
        if len(first) != len(second):
            shared = (self.alike(a, b) for a, b in zip(first, second, strict=False))
            start = next((place for place, same in enumerate(shared) if not same), start)
        side, extra = int(len(first) < len(second)), abs(len(first) - len(second))
        longer = (first, second)[side]
        added = [Item(each, side) for each in longer[start : start + extra]]
        del longer[start : start + extra]
        common = [Item(pair(on_side(a, 0), on_side(b, 1))) for a, b in zip(first, second, strict=True)]
        return [*common[:start], *added, *common[start:]]

    def evenly(self, value: Any) -> list[Any]:
        """The items, which must be of one known number on both inputs."""
        found = self.items(value)
        if found is None:
            raise NoRule("the length of a list depends on an earlier release")
        if any(each.only is not None for each in found):
            raise Diverged("the length of a list depends on the data")
        return [each.value for each in found]

    def any_item(self, value: Any) -> Any:
        """One item of something public whose length is not known."""
        content = self.look(value)
        if type(content) is Tracked and content.item is not None and content.item is not NOTHING:
            return replace(content.item)
        if type(content) is Noisy or (type(content) is Tracked and content.kind in NUMERIC):
            self.may_lack_items(content)
            return holding(arrays.picked(self.tracked(value), None), self.holds([value], True))
        return self.publicly(next, [value], {}, NoRule("a loop runs over a value that depends on the data"))
