"""All that stands between a run and the world, so that a law is only computed for code that is understood."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from types import BuiltinFunctionType
from typing import Any, TypeVar

import numpy as np

from exactdp.engine.arrays import unset
from exactdp.engine.capture import clock
from exactdp.engine.capture.admitted import Admitted
from exactdp.engine.capture.calls import Calls
from exactdp.engine.capture.files import Files
from exactdp.engine.capture.generators import Generators
from exactdp.engine.capture.guarded import Guarded, counting, encode_in_json
from exactdp.engine.capture.patches import Patches
from exactdp.engine.capture.suspects import Suspects
from exactdp.engine.checks.identity import require_no_literal
from exactdp.engine.errors import KeepsState
from exactdp.engine.state import readers
from exactdp.engine.state.bytecode import identity_operands
from exactdp.engine.state.natives import CLOCK_WORDS
from exactdp.engine.state.reach import Part, Reach, Stranger
from exactdp.engine.state.seeds import shows
from exactdp.engine.state.snapshot import TOO_LARGE
from exactdp.engine.state.watch import Watch, reading_of
from exactdp.engine.support.signals import Refusal
from exactdp.engine.symbolic.run import here

_MET = (
    "the code reads the clock or a counter, and meets an error that the engine's stand-in may cause; "
    "give the value straight to `print` or a logger, or add it after the call: {}"
)
_Found = TypeVar("_Found")


def _guarded(value: Any, part: Part) -> Any:
    """A function's defaults must stay a tuple."""
    if type(value) is tuple and any(item is part.holder for item in value):
        return tuple(_guarded(item, part) if item is part.holder else item for item in value)
    return Guarded(value, reading_of(part), KeepsState)


def _gets_guarded(stranger: Stranger) -> bool:
    value = stranger.value
    return type(value) is count or (type(value) is BuiltinFunctionType and value.__name__ in clock.NAMES)


def _asks_classes(reach: Reach) -> bool:
    """Whether the code could tell a stand-in for a class of dates from the real one."""
    compared = (
        name for code in reach.codes if "__class__" in code.co_names for name in identity_operands(code)
    )
    return id(type) in reach.named_builtins or not {"date", "datetime"}.isdisjoint(compared)


class Guards:
    """Call `install`, then add any other patches, then `begin`.

    Attributes:
        has_guarded: Whether a run has been handed a guarded value, such as the time.
        has_unset: Whether the code has made an array whose entries were not set.
    """

    state: Watch

    def __init__(self, reach: Reach, patches: Patches) -> None:
        self._reach, self._patches = reach, patches
        self.generators, self.files, self.admitted = Generators(patches), Files(), Admitted(patches)
        self.calls = Calls(
            reach, self.files, self.admitted, lambda value: patches.stand_in(value) is not value
        )
        self._rebound = 0
        self._calendars = self._may_guard = self.has_guarded = self.has_unset = False
        self._suspects = Suspects(in_libraries=False)

    def install(self) -> None:
        self.generators.install()
        self.files.install(self._patches)
        encode_in_json(self._patches)
        self._patches.rules.append(counting)
        get_logger = logging.getLogger

        def watched_logger(name: str | None = None) -> logging.Logger:
            logger = get_logger(name)
            if here.run is not None:
                self.state.first.add(logger)
            return logger

        self._patches.replace(logging, "getLogger", watched_logger)
        clock.replace_clocks(self._patches, self.calls.examines)

    def take_in(self) -> None:
        """Put stand-ins in whatever has come within reach."""
        reach = self._reach
        if not self._calendars and any(map(reach.uses, CLOCK_WORDS)) and not _asks_classes(reach):
            clock.replace_calendars(self._patches, self.calls.examines)
            self._calendars, self._rebound = True, 0
        if hash is clock.HASH and id(hash) in reach.named_builtins:
            clock.replace_hash(self._patches, self.calls.examines)
        clock.keep_out_of_sets(self._patches, reach)
        clock.keep_out_of_texts(self._patches, reach)
        for name, maker in unset.MAKERS.items():
            if reach.uses(name) and getattr(np, name) is not maker:
                self._patches.replace(np, name, maker)
                self._rebound = 0
        self.generators.adopt(reach)
        self.files.adopt(part.holder for part in reach.parts if part.reader is readers.CLOSED)
        self._patches.rebind(reach.places[self._rebound :])
        self._rebound = len(reach.places)
        self.calls.refresh()
        self._may_guard = any(map(_gets_guarded, reach.strangers)) or self._calendars

    def watched(self, body: Callable[[], Any]) -> Callable[[], Any]:
        """Native code raises on a guarded value without asking for it, in a run on plain numbers too."""
        return partial(self._suspects.during, body) if self._may_guard or self.has_guarded else body

    def begin(self) -> None:
        self.take_in()
        self.state = Watch(self._reach)

    @contextmanager
    def importing(self, adapt: Callable[[], object]) -> Iterator[None]:
        """What a module does as it loads is done before the call, and what it holds comes within reach."""
        with self.state.first.excusing():
            try:
                with self._patches.lifted(), self.generators.importing():
                    try:
                        yield
                    finally:
                        self._reach.settle()
            finally:
                adapt()
                self.take_in()

    def check(self) -> None:
        """What shows only once the runs are over."""
        if self.has_guarded and self._suspects.first:
            raise Refusal(_MET.format(self._suspects.first))
        self.generators.check()
        self.generators.check_global_seeds(self._reach, self.files.contents)
        self.files.check()
        for path, data in self.files.contents() if self.generators.secrets else ():
            if shows([data, data.decode("latin-1")], self.generators.secrets):
                raise Refusal(f"the code reads `{path}`, which holds a generator's seed; move the seed")
        for part in self._reach.parts if self._reach.uses("cache_info") else ():
            if part.reader is readers.CACHE:  # Its hits count the calls.
                raise Refusal(reading_of(part), KeepsState)
        unset.require_filled(self._reach)
        require_no_literal(self._reach.codes)
        clock.require_no_new_classes(self._reach)
        if self._reach.too_large:
            raise Refusal(TOO_LARGE)

    def put_back(self) -> None:
        self.state.first.restore()
        self.generators.rewind()

    def steady(self, explore: Callable[[], _Found], same: Callable[[_Found, _Found], bool]) -> _Found:
        """What `explore` finds of the next call, provided that the calls after it do the same.

        If the runs change the state, they are made again with all that goes on changing guarded, since a
        counter might matter only after many more calls. Then once more, each from the first state.
        """
        state = self.state
        found = explore()
        if not state.look():
            return found
        counters = [(place, _guarded(place.get(), part)) for place, part in state.counters(explore)]
        with self._patches.during(counters):
            later = [explore()] if counters else []
        state.resetting = True
        first = explore()
        state.resetting = False
        state.first.reset()
        # A shortcut that was learnt at first can give the same thing in another form.
        if not same(found, first) and (state.had_cached or not same(explore(), first)):
            raise state.refusal()
        if not all(same(each, first) for each in later):
            raise state.refusal()
        return first
