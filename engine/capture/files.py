"""What a run does outside the process, as Python's audit events show it, whichever library does it.

A file that is only read is a constant, and one that is only written is a log. One that is both is state.
Any event that is not known to be harmless, such as a new process, thread or connection, is refused.
"""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import product
from types import FrameType
from typing import Any, NamedTuple, NoReturn

from exactdp.engine.capture.patches import Patches
from exactdp.engine.errors import KeepsState
from exactdp.engine.support.origins import SINKS, is_engine, is_library, is_standard, package_of
from exactdp.engine.support.signals import Refusal, user_line
from exactdp.engine.symbolic.run import aside, current, here, refuse, stop

HARMLESS = frozenset(
    (
        *("builtins.id", "sys._getframe", "sys._getframemodulename", "sys.settrace", "sys.setprofile"),
        *("object.__getattr__", "object.__setattr__", "object.__delattr__", "array.__new__", "code.__new__"),
        *("function.__new__", "compile", "exec", "import", "time.sleep", "sys.unraisablehook"),
        *("gc.get_referents", "marshal.dumps", "signal.pthread_kill"),
        *("os.walk", "glob.glob", "glob.glob/2", "pathlib.Path.glob"),  # They go on to `os.scandir`.
        # Only a known library gets this far with a foreign function.
        *("ctypes.dlsym", "ctypes.call_function", "ctypes.cdata", "ctypes.cdata/buffer", "ctypes.addressof"),
        *("ctypes.string_at", "ctypes.create_string_buffer", "ctypes.PyObj_FromPtr"),
    )
)
_START = 2**20  # bytes
_WRITING = os.O_WRONLY | os.O_RDWR
# Libraries count the processors that they may use by reading these, or with `threadpoolctl`.
_CONSTANTS = ("/sys/fs/cgroup/", "/proc/self/cgroup")
_EXCUSED = SINKS | {"linecache", "threadpoolctl"}


class _Stamp(NamedTuple):
    mode: int
    size: int
    written: int


@aside
def _whole(path: Any) -> str:
    return os.path.realpath(os.fsdecode(path))


@aside
def stamp_of(path: str) -> _Stamp | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return _Stamp(found.st_mode, found.st_size, found.st_mtime_ns)


def _is_state(what: str) -> Refusal:
    remedy = "so its calls depend on each other; keep no state between calls"
    return Refusal(f"the code {what}, {remedy}{user_line()}", KeepsState)


def _stop_for_state(what: str) -> NoReturn:
    stop(_is_state(what))


class Files:
    """The files of one analysis.

    Attributes:
        opened: How many times a file was opened.
    """

    def __init__(self) -> None:
        _listen()
        self.opened = 0
        self._looked: dict[str, bool] = {}
        self._read: set[str] = set()
        self._stamps: list[tuple[str, Any, Refusal]] = []  # each with what to say if it changes
        self._written: set[str] = set()
        self._emptied: tuple[Any, set[str]] = None, set()  # a run, and the files that it began afresh

    def install(self, patches: Patches) -> None:
        """Asking after a file raises no audit event."""

        def watched(real: Callable[..., Any]) -> Callable[..., Any]:
            def ask(path: Any, *args: Any, **named: Any) -> Any:
                if here.run is not None and _by_own_code(sys._getframe(1)):
                    self.look(os.sep if isinstance(path, int) else _whole(path), within=isinstance(path, int))
                return real(path, *args, **named)

            return ask

        for name in ("stat", "lstat", "access", "readlink"):
            patches.replace(os, name, watched(getattr(os, name)))

    def adopt(self, files: Iterable[Any]) -> None:
        """Files that are open for writing count as written, since a buffer may hide the change for long."""
        paths = (getattr(file, "name", None) for file in files if not file.closed)
        self._written.update(_whole(path) for path in paths if isinstance(path, str | bytes | os.PathLike))

    def look(self, path: str, within: bool = True) -> None:
        """The code asks whether something is at this path, or `within` it, or how long it is."""
        found = stamp_of(path)
        if path not in self._looked and not (found and stat.S_ISDIR(found.mode)):
            self._stamps.append((path, found, _is_state(f"asks after `{path}`, which changes while it runs")))
        self._looked[path] = within or self._looked.get(path, False)
        self._require_unseen()

    def _require_unseen(self) -> None:
        for written, (path, within) in product(self._written, self._looked.items()):
            if written == path or (within and written.startswith(os.path.join(path, ""))):
                _stop_for_state(f"writes `{written}`, and asks whether it is there or how long it is")

    def _reads(self, path: str) -> None:
        if self._emptied[0] is here.run and path in self._emptied[1]:
            if self._emptied[0].session.sinks.in_files:
                refuse(f"the code writes noisy values as text, and reads `{path}` back; keep them as numbers")
            return
        if path in self._written:
            _stop_for_state(f"writes and reads `{path}`")
        if path not in self._read:
            found = stamp_of(path)
            # A device, a pipe and what the kernel makes up on demand all have no size.
            if found and not (stat.S_ISDIR(found.mode) or (stat.S_ISREG(found.mode) and found.size)):
                refuse(
                    f"the code reads `{path}`, which is not an ordinary file with contents; draw from `rng`"
                )
            self._read.add(path)
            self._stamps.append((path, found, _is_state(f"reads `{path}`, which changes while it runs")))

    def _open(self, file: Any, mode: str | None, flags: int) -> None:
        self.opened += 1
        writes = bool(flags & _WRITING) or not set(mode or "").isdisjoint("wax+")
        reads = not writes or bool(flags & (os.O_RDWR | os.O_EXCL)) or "+" in (mode or "")
        if isinstance(file, int):
            if reads:
                refuse(
                    "the code reads from a file descriptor, whose source the engine cannot see; give a path"
                )
            return
        if not writes and os.fsdecode(file).startswith(_CONSTANTS):
            return
        path = _whole(file)
        if writes and flags & os.O_TRUNC:
            self._emptied = here.run, {path} | (self._emptied[1] if self._emptied[0] is here.run else set())
        if reads:
            self._reads(path)
        if writes:
            self._written.add(path)
            if path in self._read:
                _stop_for_state(f"reads and writes `{path}`")
            self._require_unseen()

    def hear(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            self._open(*args)
        elif event in ("os.listdir", "os.scandir"):
            self.look(os.sep if isinstance(args[0], int) else _whole(args[0] or os.curdir))
        elif event == "os.mkdir" and _makes_sure(sys._getframe(2)):
            self._written.add(_whole(args[0]))
            self._require_unseen()
        elif event != "pickle.find_class" or not is_library(args[0]):
            refuse(
                f"the code acts outside the engine's sight (`{event}`); "
                "do that before the call, and draw in this thread from `rng`"
            )

    def contents(self) -> Iterator[tuple[str, bytes]]:
        """The start of each file that was read."""
        for path in filter(os.path.isfile, sorted(self._read)):
            with open(path, "rb") as file:
                yield path, file.read(_START)

    def check(self) -> None:
        """Refuse if a file that was read or asked after has changed, by whatever route."""
        for path, stamp, refusal in self._stamps:
            if stamp_of(path) != stamp:
                raise refusal


def by_mechanism(frame: FrameType | None) -> bool:
    """Whether the mechanism caused an event, and not a handler of its logs."""
    while frame is not None and frame.f_code.co_name != "_call_user_code":
        if package_of(frame.f_globals.get("__name__")) in _EXCUSED:
            return False
        frame = frame.f_back
    return frame is not None


def _makes_sure(frame: FrameType) -> bool:
    """Whether the standard library is making a folder, in a way that is the same if it is already there."""
    is_maker = frame.f_code.co_name in ("makedirs", "mkdir") and is_standard(frame.f_globals.get("__name__"))
    return is_maker and frame.f_locals.get("exist_ok") is True


def _by_own_code(frame: FrameType | None) -> bool:
    """Whether the mechanism asks, and not a known library that is about to open a file, or the engine."""
    while frame is not None and is_standard(module := frame.f_globals.get("__name__")):
        if package_of(module) in _EXCUSED or _makes_sure(frame):
            return False
        frame = frame.f_back
    return frame is not None and not (is_library(module) or is_engine(module))


def _hear(event: str, args: tuple[Any, ...], current: Any = current) -> None:
    """It is still called as Python exits, when the module's names may be gone."""
    if current.run is None or event in HARMLESS or here.run is None:
        return
    if by_mechanism(sys._getframe(1)):
        here.run.session.guards.files.hear(event, args)


@cache
def _listen() -> None:
    """Python cannot remove the hook. Outside a run it does nothing."""
    sys.addaudithook(_hear)
