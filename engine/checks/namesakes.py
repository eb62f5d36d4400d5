"""Code that may know its input by name, and could tell.

Each run gets a copy of the input. So a real call would read its own change back under the name, or find the
two to be one object, and a run would not.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property, partial
from typing import Any

from exactdp.engine.calling import Mechanism
from exactdp.engine.state import bytecode, readers
from exactdp.engine.state.natives import native_base
from exactdp.engine.state.reach import Part, Reach
from exactdp.engine.state.snapshot import name_of
from exactdp.engine.support.signals import Refusal

Copier = Callable[[], Any]


def _form(part: Part) -> Hashable:
    """Equal for containers that may hold the same. None for anything else."""
    if part.reader in (readers.TABLE, readers.ARRAY):
        return part.reader, part.holder.shape
    base = native_base(type(part.holder))  # A subclass may give any name a meaning of its own.
    if part.reader is not readers.BY_BASE.get(base) or not hasattr(base, "__len__"):
        return None
    return part.reader, base.__len__(part.holder)


def _is_beside_is(known: Part, reach: Reach) -> bool:
    """Whether the code may test this very container with `is`, and not an object that it belongs to."""
    if known.use is None or known.use.name not in bytecode.identity_operands(known.use.code):
        return False
    named = (part for part in reach.parts if part.reader is readers.PLACE and part.use == known.use)
    return next((part.holder.get() for part in named), None) is known.holder


def _refusal(deed: str, known: Part) -> Refusal:
    return Refusal(
        f"the code {deed} its input, which may be the object that it also reads as {name_of(known)}; "
        f"use the argument alone, or a copy of it{known.use or ''}"
    )


class Namesakes:
    """Watches every copy of an input that equals something which the mechanism knows by name.

    Make it before the analysis begins. `reach` takes in all that the mechanism can reach.

    Attributes:
        copiers: Those to use from then on.
    """

    def __init__(self, mechanism: Mechanism, copiers: Iterable[Copier], reach: Reach) -> None:
        self._mechanism, self._forms = mechanism, set(map(_form, reach.parts)) - {None}
        self._refusal: Refusal | None = None
        self._last: list[tuple[Part, Any, Part]] = []  # parts of the last copy, as they were, and their twins
        self.copiers = [
            partial(self._copy, fresh) if self._forms and self._twins(fresh()) else fresh for fresh in copiers
        ]

    @cached_property
    def _named(self) -> dict[Hashable, list[tuple[Part, bool]]]:
        """By form, what the mechanism alone can reach, and whether it may test that with `is`."""
        reach, found = Reach(self._mechanism), defaultdict(list)
        for part in reach.parts:
            found[_form(part)].append((part, _is_beside_is(part, reach)))
        return found

    def _twins(self, data: Any) -> list[tuple[Part, Any, Part]]:
        own, found = Reach(data), []
        for part in own.parts:
            alike = self._named[form] if (form := _form(part)) in self._forms else []
            others = [(known, tested) for known, tested in alike if id(known.holder) not in own.by_id]
            for known in (known for known, tested in others if tested):
                self._refusal = self._refusal or _refusal("may use `is` on", known)
            saved = part.reader.save(part.holder) if others else None
            if twin := next((each for each, _ in others if each.reader.same(each.holder, saved)), None):
                found.append((part, saved, twin))
        return found

    def _look(self) -> None:
        for part, saved, twin in self._last:
            if not part.reader.same(part.holder, saved):
                self._refusal = self._refusal or _refusal("changes", twin)

    def _copy(self, fresh: Copier) -> Any:
        self._look()
        self._last = self._twins(data := fresh())
        return data

    def require_none(self) -> None:
        """Call it after the last run."""
        self._look()
        if self._refusal:
            raise self._refusal
