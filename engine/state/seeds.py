"""Whether a generator that was made before the call has a secret seed."""

from __future__ import annotations

import enum
import hashlib
import linecache
import os
import pickle
import random
import re
import sys
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.random import MT19937, BitGenerator, SeedSequence
from numpy.typing import NDArray

from exactdp.engine.state.provenance import Name, may_be_copied, names_of, names_where, seedings, sources
from exactdp.engine.state.reach import SAVED_TWISTER, Held, Reach, Use
from exactdp.engine.state.seed_syntax import Seeding

Words = NDArray[np.uint32]

TWISTER = random.Random.__mro__[1]  # The native class, whose methods no stand-in replaces.

_GENERATORS = np.random.Generator, np.random.RandomState, random.Random
_BLOCK, _REACH_BACK = 624, 396
_MOST_BLOCKS = 2048  # how far a stream is searched for its start
_LONGEST_KEY = 200
_GUESSED = 2**16  # Smaller seeds are few enough to try.


class Secrecy(enum.Enum):
    SECRET = enum.auto()
    KNOWN = enum.auto()
    UNSURE = enum.auto()


class Seed(NamedTuple):
    secrecy: Secrecy
    stream: Hashable  # equal for generators that give the same noise
    numbers: Sequence[int] = ()


def _is_written(seed: int, texts: Iterable[str]) -> bool:
    digits = re.compile(rf"\b(?:{seed}|0x0*{seed:x})\b", re.IGNORECASE)
    return any(digits.search(text.replace("_", "")) for text in texts)


def _secrecy(numbers: list[int], seedings: set[Seeding]) -> Secrecy:
    """A seed is secret if the source draws it in secret, or if it is like NumPy's own and not computed."""
    hidden = [number for number in numbers if number >= _GUESSED and not _is_written(number, sources())]
    if not hidden:  # Many small words may still make one wide seed.
        small = sum(number.bit_length() for number in numbers if number < _GUESSED)
        if small <= 32 or seedings == {Seeding.LITERAL}:
            return Secrecy.KNOWN
        return Secrecy.SECRET if seedings == {Seeding.SECRET} else Secrecy.UNSURE
    drawn = seedings == {Seeding.SECRET} and sum(number.bit_length() for number in hidden) > 32
    wide = [number for number in hidden if 96 < number.bit_length() <= 128]
    given = *os.environ.values(), *sys.orig_argv, *sys.argv
    fresh = Seeding.COMPUTED not in seedings and any(not _is_written(number, given) for number in wide)
    return Secrecy.SECRET if drawn or fresh else Secrecy.UNSURE


def is_known(seed: int) -> bool:
    """Whether a seed is small, or stands in the source."""
    return _secrecy([seed], set()) is Secrecy.KNOWN


def _spread(words: Any) -> Any:
    return words ^ (words >> 30)


@cache
def _unkeyed() -> Words:
    """The Mersenne Twister's state before a key is mixed in."""
    words = [19650218]
    for index in range(1, _BLOCK):
        words.append((1812433253 * _spread(words[-1]) + index) % 2**32)
    return np.array(words, np.uint32)


def _earlier(block: Words, count: int) -> Words:
    """This block of the Twister's state and the `count` before it, one to a row, by its recurrence."""
    words = np.concatenate([np.zeros(count * _BLOCK + 1, np.uint32), block])
    for end in range(count * _BLOCK + 1, 1, -_REACH_BACK):
        start = max(end - _REACH_BACK, 1) - 1
        twisted = words[start + _BLOCK : end + _BLOCK] ^ words[start + 397 : end + 397]
        odd = twisted >> 31
        joined = ((twisted ^ (odd * np.uint32(0x9908B0DF))) << 1) | odd
        words[start + 1 : end] = (joined[1:] & 0x80000000) | (joined[:-1] & 0x7FFFFFFF)
    return words[1:].reshape(-1, _BLOCK)


def _key_in(blocks: Words) -> list[int] | None:
    """The key, if one of these blocks is the state just after seeding with a short one."""
    places = np.arange(_BLOCK, dtype=np.uint32)
    plain = (blocks[:, 2:6] - places[2:6] == 1812433253 * _spread(blocks[:, 1:5])).all(axis=1)
    if plain.any():  # NumPy's legacy seeding, by one word
        word = (int(blocks[plain][0, 1]) - 1) * pow(1812433253, -1, 2**32) % 2**32
        return [_spread(word)]
    mixed = (blocks[:, 3:] + places[3:]) ^ (1566083941 * _spread(blocks[:, 2:-1]))
    added = mixed[:, 1:] - (_unkeyed()[4:] ^ (1664525 * _spread(mixed[:, :-1])))  # at steps 3, 4, ...
    for row, gap in np.argwhere(added[:, 1 : _LONGEST_KEY + 1] == added[:, :1]).tolist():
        length, steps = gap + 1, added[row]
        if (steps[length:] == steps[:-length]).all():
            return [(int(steps[(place - 3) % length]) - place) % 2**32 for place in range(length)]
    return None


def twister_seed(block: Words, fresh: bool, most: int = _MOST_BLOCKS) -> int | None:
    """The seed behind a Mersenne Twister, if it is short and the stream's start is near."""
    for count in [0] if fresh else [16] + [256] * (most // 256):
        blocks = _earlier(block, count)
        if (key := _key_in(blocks)) is not None:
            return sum(word << 32 * place for place, word in enumerate(key))
        block = blocks[0]
    return None


def _is_hashed(data: bytes) -> bool:
    return hashlib.sha512(data[:-64]).digest() == data[-64:]


def _is_from_text(seed: int) -> bool:
    """`random.Random(text)` seeds with the text and its hash."""
    data = seed.to_bytes(-(-seed.bit_length() // 8), "big")
    text = data[:-64]
    written = (text.decode(errors="replace") in source for source in sources())
    return _is_hashed(data) and (len(text) < 8 or any(written))


def _is_unused(generator: random.Random) -> bool:
    first, *_, position = TWISTER.getstate(generator)  # type: ignore[attr-defined]
    return bool(position == _BLOCK and first == 0x80000000)


def _of_standard(generator: random.Random, seedings: set[Seeding]) -> Seed:
    *words, position = TWISTER.getstate(generator)  # type: ignore[attr-defined]
    unused = _is_unused(generator)
    seed = twister_seed(np.array(words, np.uint32), unused)
    if seed is None:  # It has none, or a long one, or has gone too far from it.
        doubtful = Seeding.NONE not in seedings and max(seedings, default=Seeding.NONE) > Seeding.SECRET
        doubtful |= Seeding.RESTORED in seedings or (not unused and Seeding.COMPUTED in seedings)
        ahead = TWISTER(0)
        ahead.setstate((*words, position))
        ahead.getrandbits(1)  # A copy that has been drawn from has moved on to the next block.
        return Seed(Secrecy.UNSURE if doubtful else Secrecy.SECRET, ahead.getstate()[:-1])
    if _is_from_text(seed):
        return Seed(Secrecy.UNSURE if Seeding.SECRET in seedings else Secrecy.KNOWN, seed, [seed])
    return Seed(_secrecy([seed], seedings), seed, [seed])


def _follows_its_seed(bits: Any) -> bool:
    """Whether the state lies on the stream of its own seed, as one that was set or jumped does not."""
    start = type(bits)(SeedSequence(**bits.seed_seq.state))
    first, now = start.state["state"], bits.state["state"]
    if "inc" in first or "counter" in first:  # PCG64 and Philox keep a part of their seed.
        return bool(np.array_equal(*(state.get("inc", state.get("key")) for state in (first, now))))
    ahead = type(bits)(0)
    ahead.state = bits.state
    wanted = ahead.random_raw(4).tobytes()
    sizes = (1024, 2**15, _MOST_BLOCKS * _BLOCK)
    return any(wanted in type(bits)(start.seed_seq).random_raw(size).tobytes() for size in sizes)


def was_unpickled(sequence: SeedSequence) -> bool:
    """An unpickled array has a copy of its type, and not NumPy's own."""
    return not sequence.pool.dtype.isbuiltin


def _of_bits(bits: BitGenerator, seedings: set[Seeding]) -> Seed:
    sequence = bits.seed_seq
    if type(sequence) is SeedSequence and type(bits).__module__.startswith("numpy.random"):
        numbers = [int(number) for number in np.ravel(np.array(sequence.entropy, object))]
        seedings = {Seeding.COMPUTED} if was_unpickled(sequence) else seedings
        secrecy = _secrecy(numbers, seedings) if _follows_its_seed(bits) else Secrecy.UNSURE
        return Seed(secrecy, sequence.pool.tobytes(), numbers)
    if type(bits) is MT19937 and (seed := twister_seed(bits.state["state"]["key"], False)) is not None:
        return Seed(_secrecy([seed], seedings), seed, [seed])
    return Seed(Secrecy.UNSURE, id(bits))


def seed_of(source: BitGenerator | random.Random, use: Use | None = None, reach: Reach | None = None) -> Seed:
    """`use` is the name by which code gets to the generator, and `reach` that of the mechanism."""
    names, codes = ([Name(use.name, scopes=use.code.co_qualname)], [use.code]) if use else ([], [])
    if reach is not None:
        names, codes = names + names_of(reach.roots[0]), codes + reach.codes[:1]
    text = "".join(linecache.getlines(codes[0].co_filename)) if codes else ""
    aliases = (
        names_where(lambda x: issubclass(type(x), _GENERATORS) and source_of(x) is source) if use else []
    )
    # What a copy has drawn may have been kept.
    copied = {Seeding.COMPUTED} if any(may_be_copied(name, text) for name in names + aliases) else None
    if not isinstance(source, random.Random):
        return _of_bits(source, copied or seedings(names, text, False, ()))
    # A text may be too long to be read back, and a number only too far back.
    lost = (str, bytes) if _is_unused(source) else (str, bytes, int, float)
    return _of_standard(source, copied or seedings(names, text, True, lost))


def yet_to_spawn(generators: Iterable[Held]) -> Iterator[tuple[Held, Held]]:
    """Each generator with one that may still spawn its twin, as a copy of its parent may."""
    own = ((held, getattr(source_of(held.value), "seed_seq", None)) for held in generators)
    family = {
        (repr(sequence.entropy), sequence.spawn_key): (held, sequence.n_children_spawned)
        for held, sequence in own
        if type(sequence) is SeedSequence
    }
    for (entropy, key), (child, _) in family.items():
        for depth, number in enumerate(key):
            if (parent := family.get((entropy, key[:depth]))) and number >= parent[1]:
                yield child, parent[0]


def spellings(source: Any, seed: Seed) -> set[str | bytes | int]:
    """The forms in which a program may keep what gives this stream away: its seed, or its state."""
    numbers, is_twister = set(seed.numbers), isinstance(source, random.Random | MT19937)
    if not is_twister:
        numbers.update(part for part in source.state["state"].values() if type(part) is int and part >> 64)
    found: set[str | bytes | int] = {*numbers, *[SAVED_TWISTER] * is_twister}
    for number in (number for number in numbers if number >> 32):
        data = number.to_bytes(-(-number.bit_length() // 8), "big")
        found |= {data, data[::-1], *([str(number), f"{number:x}"] if number.bit_length() < 4000 else [])}
        for each in (data, data[::-1], data.rjust(16, b"\0")):
            found |= {encode(each).decode().rstrip("=") for encode in (b64encode, urlsafe_b64encode)}
        if _is_hashed(data):
            found |= {data[:-64], data[:-64].decode(errors="replace")}
    return found


def shows(held: Iterable[str | bytes | int], forms: set[str | bytes | int]) -> bool:
    """Whether any of these values is one of the forms, or a text that holds one."""
    for value in held:
        plain = value.replace("-", "").lower() if isinstance(value, str) else value
        inside = (form for form in forms if type(form) is type(value) is not int)
        if value in forms or any(form in plain or form in value for form in inside):  # type: ignore[operator]
            return True
    return False


def source_of(generator: Any) -> Any:
    """What holds a generator's state: its bit generator, or else itself."""
    if isinstance(generator, np.random.RandomState):
        return generator._bit_generator
    return generator.bit_generator if isinstance(generator, np.random.Generator) else generator


def state_of(generator: Any) -> Any:
    """A value that changes with each draw or spawn."""
    source = source_of(generator)
    if isinstance(source, random.Random):
        return TWISTER.getstate(source)  # type: ignore[attr-defined]
    if isinstance(source, SeedSequence):
        return source.n_children_spawned
    return pickle.dumps(source.state), getattr(source.seed_seq, "n_children_spawned", 0)
