"""A mechanism's state at one moment, to compare with and to put back."""

from __future__ import annotations

import _csv
import decimal
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from exactdp.engine.errors import KeepsState
from exactdp.engine.state import readers
from exactdp.engine.state.reach import MOST_OBJECTS, Part, Reach
from exactdp.engine.support.signals import Refusal

TOO_LARGE = (
    f"the code can reach more than {MOST_OBJECTS:,} objects, too many to watch for state; "
    "keep large tables in arrays, or pass the code only the part that it needs"
)

_LEVEL_NAMES = ("_levelToName", "_nameToLevel")
_VARIABLES = 100  # what comparing the context variables costs, in values read

# Where the known libraries keep their settings, beside context variables.
_SETTINGS = {
    "pandas": ("pandas._config.config", "_global_config"),
    "sklearn": ("sklearn._config", "_threadlocal"),
}


def _settings(reach: Reach) -> list[Any]:
    found: list[Any] = [warnings.filters] if "warnings" in reach.libraries else []
    found += [logging.root] if "logging" in reach.libraries else []
    found += [decimal.getcontext()] if "decimal" in reach.libraries else []
    found += [vars(logging)[name] for name in _LEVEL_NAMES] if reach.uses("addLevelName") else []
    if reach.uses("register_dialect") or reach.uses("unregister_dialect"):
        found.append(vars(_csv)["_dialects"])
    if "sklearn" in reach.libraries:
        sys.modules["sklearn"].get_config()  # It makes this thread's settings when they are first read.
    homes = (home for library, home in _SETTINGS.items() if library in reach.libraries)
    return found + [getattr(sys.modules[module], name) for module, name in homes]


def _switches(reach: Reach) -> list[Part]:
    """The settings that no object holds."""
    found = [Part(None, readers.VARIABLES, None)]
    found += [Part(None, readers.SILENCED, None)] if "logging" in reach.libraries else []
    found += [Part(None, readers.FIELD_SIZE, None)] if reach.uses("field_size_limit") else []
    if "decimal" in reach.libraries and reach.uses("flags"):
        found.append(Part(decimal.getcontext(), readers.FLAGS, None))
    special = sys.modules.get("scipy.special") if reach.uses("seterr") else None
    return found + ([Part(special, readers.ERROR_MODES, None)] if special else [])


def name_of(part: Part) -> str:
    """A piece of state, as a message names it."""
    return f"`{part.use.name}`" if part.use else "a setting or an attribute"


class Snapshot:
    """A shallow copy of each part of a reach, which together make a deep one.

    Attributes:
        saved: Each part with its copy.
        size: Roughly how many values a comparison reads.
    """

    def __init__(self, reach: Reach) -> None:
        self._reach, self._taken, self.size = reach, 0, _VARIABLES
        self.saved: list[tuple[Part, Any]] = []
        self._take_new()
        for part in _switches(reach):
            self.saved.append((part, part.reader.save(part.holder)))

    def _take_new(self) -> None:
        self._reach.add(_settings(self._reach))
        for part in self._reach.parts[self._taken :]:
            self.saved.append((part, copy := part.reader.save(part.holder)))
            if part.reader is readers.ARRAY or part.reader is readers.TABLE:
                self.size += copy.size // 64 + (2000 if part.reader is readers.TABLE else 8)
            else:
                self.size += 4 + (len(part.holder) // 8 if isinstance(part.holder, list | dict | set) else 0)
        self._taken = len(self._reach.parts)

    def add(self, value: Any) -> None:
        """Take in something that a library hands out by name, before the code can change it."""
        if id(value) not in self._reach.by_id:
            self._reach.roots += (value,)
            self._reach.add([value])
            self._take_new()

    def changes(self) -> list[tuple[Part, Any]]:
        return [(part, copy) for part, copy in self.saved if not part.reader.same(part.holder, copy)]

    def changed(self) -> bool:
        return bool(self.changes())

    def restore(self) -> list[Part]:
        """Put back what can be, and return the rest."""
        changes = self.changes()
        for part, copy in changes:
            part.reader.put(part.holder, copy)
        return [part for part, copy in changes if not part.reader.same(part.holder, copy)]

    @contextmanager
    def restoring(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.restore()

    def reset(self) -> None:
        """Put everything back, or refuse."""
        for part in self.restore():
            raise Refusal(
                f"the code changes {name_of(part)}, which cannot be put back; "
                f"make it inside the function{part.use or ''}",
                KeepsState,
            )

    @contextmanager
    def excusing(self) -> Iterator[None]:
        """What the block changes, or brings within reach, counts as if it had been so from the start."""
        earlier = {id(part) for part, _ in self.changes()}
        try:
            yield
        finally:
            later = {id(part) for part, _ in self.changes()} - earlier
            self.saved = [
                (part, part.reader.save(part.holder) if id(part) in later else copy)
                for part, copy in self.saved
            ]
            self._reach.settle()
            self._take_new()
