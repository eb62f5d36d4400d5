"""Code that may know its input by name, and could tell.

Each run gets a copy of the input. So a real call would read its own change back under the name, or find the
two to be one object, and a run would not.
"""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np

from exactdp.engine.calling import Mechanism, caller
from exactdp.engine.session import call_plainly
from exactdp.engine.state import bytecode, readers
from exactdp.engine.state.natives import native_base
from exactdp.engine.state.reach import Part, Reach
from exactdp.engine.state.snapshot import Snapshot, name_of
from exactdp.engine.support.signals import Refusal

_MOST_CALLS, _PATIENCE = 400, 1.0  # on each input, and CPU seconds for all but the first of them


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


def require_none(mechanism: Mechanism, copiers: Iterable[Callable[[], Any]], reach: Reach) -> None:
    """Call it under `plain_calls`. `reach` takes in all that the mechanism can reach."""
    forms = set(map(_form, reach.parts)) - {None}
    call, rng, by_name = caller(mechanism), np.random.default_rng(0), cache(partial(Reach, mechanism))
    end = time.process_time() + _PATIENCE
    for fresh in copiers if forms else ():
        for count in range(_MOST_CALLS):
            own = Reach(data := fresh())
            if not (shared := forms.intersection(map(_form, own.parts))):
                break
            before, alike = Snapshot(own), defaultdict[Hashable, list[Part]](list)
            for known in by_name().parts:
                if id(known.holder) not in own.by_id and (form := _form(known)) in shared:
                    alike[form].append(known)
                    if _is_beside_is(known, by_name()):
                        raise _refusal("may use `is` on", known)
            twins = {
                id(part): known
                for part, copy in before.saved
                for known in islice(
                    (x for x in alike.get(_form(part), ()) if x.reader.same(x.holder, copy)), 1
                )
            }
            if not twins or (count and time.process_time() > end):
                break
            call_plainly(partial(call, data, rng))
            for part, _ in before.changes():
                if id(part) in twins:
                    raise _refusal("changes", twins[id(part)])
