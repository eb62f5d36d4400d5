"""Numbers that can be read from any output, whatever its shape: the third number in its text, say.

Each lens maps places to numbers. A place is a template and its arguments, which together say it in words.
A witness's script carries a copy of this file, after one of the outputs module.
"""

import math
import re
import struct
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import combinations, pairwise, repeat
from typing import Any

from exactdp.engine.outputs import flatten

MOST_READ = 2**16  # leaves of one output, and characters of one text

Place = tuple[Any, ...]
Lens = Callable[[str, Sequence[str], Sequence[Any]], dict[Place, Any]]

NUMBER, LAST_NUMBER, _WHOLE = "number {1} {0}", "number {1} from the end {0}", "in output"

_NUMERAL = r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
_LABELLED = re.compile(rf"({_NUMERAL})|([^\W\d]+)")
_WORD = re.compile(rf"{_NUMERAL}|[^\W\d]+|\S")
_LOW_DIGITS = re.compile(r"(\.[0-9]{8})[0-9]+([0-9]{4})")  # How many there are tells of a float's last bits.
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_INDEX = re.compile(r"'[^']*'|[0-9]+")
_POSITION = re.compile(r"(?<=[\[ ])[0-9]+(?=[\],])")
_LINE = re.compile(r"\w[^\n()\[\]{}]*")
_LARGE, _MOST_DIVIDED, _MOST_COLUMNS, _FEW_COLUMNS = 2**16, 64, 16, 6


def is_binary(leaf: Any) -> bool:
    return type(leaf) is bytes and _CONTROL.search(leaf) is not None


def _text(leaf: Any) -> str:
    return leaf[:MOST_READ].decode("latin-1") if type(leaf) is bytes else leaf[:MOST_READ]


def _texts(leaves: Sequence[Any]) -> Iterator[str]:
    for leaf in leaves:
        if type(leaf) in (str, bytes):
            yield _LOW_DIGITS.sub(r"\1\2", _text(leaf))


def _numbers(leaves: Sequence[Any]) -> Iterator[tuple[int, str, float]]:
    """Each number: its leaf, and the word that comes before it if it is written in a text."""
    for slot, leaf in enumerate(leaves):
        if type(leaf) is float:
            yield slot, "", leaf
        elif type(leaf) in (bool, int, Fraction):
            yield slot, "", float(max(-(10**300), min(leaf, 10**300)))
        elif type(leaf) in (str, bytes):
            last = ""
            for numeral, word in _LABELLED.findall(_text(leaf)):
                last = word or last
                if numeral:
                    yield slot, last, float(numeral)


def _series(where: str, values: list[float]) -> dict[Place, Any]:
    if len(values) == 1 and where != _WHOLE:
        return {(NUMBER, where, 1): values[0]}
    found: dict[Place, Any] = {(NUMBER, where, k): value for k, value in enumerate(values, 1)}
    found |= {(LAST_NUMBER, where, k): x for k, x in enumerate(reversed(values), 1)}
    found["the count of numbers {}", where] = len(values)
    if len(finite := [value for value in values if abs(value) < 1e300]) > 1:
        found["the least number {}", where] = min(finite)
        found["the greatest number {}", where] = max(finite)
        found["the sum of the numbers {}", where] = float(f"{round(math.fsum(finite), 6):.10g}")
    return found


def numbers(shape: str, names: Sequence[str], leaves: Sequence[Any]) -> dict[Place, Any]:
    """All the numbers in order."""
    return _series(_WHOLE, [value for _, _, value in _numbers(leaves)])


def labelled(shape: str, names: Sequence[str], leaves: Sequence[Any]) -> dict[Place, Any]:
    """The first number that follows each word, and the last."""
    found = [(word, value) for _, word, value in _numbers(leaves) if word]
    first = {("the first number after {!r:.60} in output", word): value for word, value in found[::-1]}
    return first | {("the last number after {!r:.60} in output", word): value for word, value in found}


def fields(shape: str, names: Sequence[str], leaves: Sequence[Any]) -> dict[Place, Any]:
    """The same for each named part, with a list's items taken together. And the types, and each text."""
    kinds = Counter(re.findall(r"[\w.]+", shape))
    found: dict[Place, Any] = {("the count of {} in the form of output", w): n for w, n in kinds.items()}
    groups: dict[str, list[float]] = {}
    for slot, _, value in _numbers(leaves):
        name = names[slot]
        for where in {name.rstrip("0123456789]").removesuffix("[") if name[-2:-1].isdigit() else name, name}:
            groups.setdefault(f"in {where}", []).append(value)
    for where, values in groups.items():
        found |= _series(where, values)
    for name, leaf in zip(names, leaves, strict=False):
        if leaf is None or type(leaf) in (str, bytes):
            found["the count of {1!r:.60} at {0}", name, leaf] = 1
    return found


@lru_cache(maxsize=64)
def _columns(names: tuple[str, ...]) -> list[tuple[str, list[int]]]:
    """The runs of leaves whose names differ only in their first index, or only in their last."""
    found: dict[str, list[int]] = {}
    for slot, name in enumerate(names):
        spans = [match.span() for match in _INDEX.finditer(name)]
        for start, end in {*spans[:1], *spans[-1:]}:
            found.setdefault(f"{name[:start]}*{name[end:]}", []).append(slot)
    return sorted((run for run in found.items() if len(run[1]) > 2), key=lambda run: -len(run[1]))[
        :_MOST_COLUMNS
    ]


def _is_label(leaf: Any) -> bool:
    return type(leaf) in (str, int, bool) or (type(leaf) is float and round(leaf, 9) == round(leaf, 4))


def _keys(columns: list[tuple[str, list[Any]]]) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    """The columns that tell the rows apart, alone or in twos and threes, with each row's label."""
    labelling = [(name, column) for name, column in columns if all(map(_is_label, column))]
    yield from (((name,), own) for name, own in labelling if len(set(own)) == len(own))
    coarse = [(name, own) for name, own in labelling if 1 < len(set(own)) <= len(own) / 2][:_FEW_COLUMNS]
    for group in (*combinations(coarse, 2), *combinations(coarse, 3)):
        names, own = zip(*group, strict=True)
        labels = [", ".join(map(_spelled, row)) for row in zip(*own, strict=False)]
        if len(set(labels)) == max(map(len, own)):
            yield names, labels


def keyed(shape: str, names: Sequence[str], leaves: Sequence[Any]) -> dict[Place, Any]:
    """The numbers that go with each label, in whatever order the labels come."""
    columns = [
        (name, [leaves[slot] for slot in slots]) for name, slots in _columns(tuple(names[: len(leaves)]))
    ]
    kinds = [set(map(type, column)) for _, column in columns]
    found: dict[Place, Any] = {}
    for owners, labels in _keys(columns):
        own = " and ".join(owners)
        for (name, column), held in zip(columns, kinds, strict=True):
            if name not in owners and len(column) == len(labels) and held <= {bool, int, float}:
                places = (("{} where {} is {!r:.60}", name, own, label) for label in labels)
                found |= zip(places, (max(-1e300, min(x, 1e300)) for x in column), strict=True)
    return found


@lru_cache(maxsize=64)
def _lines(names: tuple[str, ...]) -> dict[tuple[int, str], list[int]]:
    """The runs of leaves whose names differ in one index alone, by which index that is and their name."""
    found: dict[tuple[int, str], list[int]] = {}
    for slot, name in enumerate(names):
        for depth, match in enumerate(_POSITION.finditer(name)):
            found.setdefault((depth, f"{name[: match.start()]}*{name[match.end() :]}"), []).append(slot)
    return found


@lru_cache(maxsize=64)
def _tables(names: tuple[str, ...]) -> list[list[list[int]]]:
    """The columns of each table: runs of one length, whose names differ in the same index."""
    tables: dict[tuple[int, int], list[list[int]]] = {}
    for (depth, _), run in _lines(names).items():
        tables.setdefault((depth, len(run)), []).append(run)
    return [columns for columns in tables.values() if len(columns) > 1]


def totals(shape: str, names: Sequence[str], leaves: Sequence[Any]) -> dict[Place, Any]:
    """The sums along each axis and of all, and the steps between neighbours. What is missing is left out."""
    own = [x if type(x) in (int, float) and abs(x) < 1e30 else None for x in leaves]
    floats = [x for x in own if type(x) is float][:_MOST_DIVIDED]
    single = all(struct.unpack("f", struct.pack("f", x))[0] == x for x in floats)
    size = max((abs(x) for x in own if x), default=1)
    digits = (3 if single and floats else 10) - math.floor(math.log10(size))  # Rounding must not show.
    lines = {name: run for (_, name), run in _lines(tuple(names[: len(leaves)])).items() if len(run) > 1}
    found: dict[Place, Any] = {}
    for name, run in (*lines.items(), ("output", range(len(own)))):
        found["the sum of {}", name] = round(math.fsum(own[slot] or 0 for slot in run), digits)
    for slot, (before, after) in enumerate(pairwise(own)):
        if type(leaves[slot]) is type(leaves[slot + 1]) is int:  # These may be too wide for floats.
            step = leaves[slot + 1] - leaves[slot]
            found["{} - {}", names[slot + 1], names[slot]] = max(-1e300, min(step, 1e300))
        elif before is not None and after is not None:
            found["{} - {}", names[slot + 1], names[slot]] = round(after - before, digits)
    return found


def _can_repeat(column: list[Any]) -> bool:
    """Whether it is neither continuous nor a numbering of the rows."""
    continuous = all(type(x) is float and not x.is_integer() for x in column)
    return len(column) < 3 or not (
        column == list(range(len(column))) or continuous and len({*column}) == len(column)
    )


def rows(shape: str, names: Sequence[str], leaves: Sequence[Any]) -> dict[Place, Any]:
    """How often each row occurs: whole, less one of a few columns, or as a line or in brackets in a text."""
    found: Counter[str] = Counter()
    for table in _tables(tuple(names[: len(leaves)])):
        columns = [list(map(_spelled, own)) for run in table if _can_repeat(own := [leaves[k] for k in run])]
        for left_out in range(-1, len(columns) if 2 < len(columns) <= _FEW_COLUMNS else 0):
            kept = [repeat("*") if k == left_out else column for k, column in enumerate(columns)]
            found.update(map(", ".join, zip(*kept, strict=False)) if len(columns) > 1 else ())
    for text in _texts(leaves):
        found.update(lines if len(lines := _LINE.findall(text)) > 1 else ())
    return {("the count of the row ({:.200}) in output", row): count for row, count in found.items()}


def _spelled(leaf: Any) -> str:
    return repr(leaf) if type(leaf) is not int or abs(leaf) < 10**300 else "large"


def values(shape: str, names: Sequence[str], leaves: Sequence[Any]) -> dict[Place, Any]:
    """How often each leaf occurs, wherever it is."""
    counts = Counter(x if x == x else "nan" for x in leaves if type(x) is not int or abs(x) < 10**300)
    return {("the count of the value {!r:.60} in output", leaf): count for leaf, count in counts.items()}


def words(shape: str, names: Sequence[str], leaves: Sequence[Any]) -> dict[Place, Any]:
    """How often each word occurs, and each two in a row."""
    found: Counter[Place] = Counter()
    for text in _texts(leaves):
        split = _WORD.findall(text)
        terms = pairwise(word for word in split if word[-1].isalnum())
        found.update([("the count of the word {!r:.60} in output", word) for word in split])
        found.update([("the count of {!r:.60} before {!r:.60} in output", *two) for two in terms])
    return found


def runs(shape: str, names: Sequence[str], leaves: Sequence[Any]) -> dict[Place, Any]:
    """How often each three characters occur in a row."""
    triples = (text[k : k + 3] for text in _texts(leaves) for k in range(len(text) - 2))
    return {("the count of the text {!r} in output", text): n for text, n in Counter(triples).items()}


def characters(shape: str, names: Sequence[str], leaves: Sequence[Any]) -> dict[Place, Any]:
    """Each character or byte, counted from both ends. A large integer is read by its digits."""
    texts = {f"text {k} of output": text for k, text in enumerate(_texts(leaves), 1)}
    whole = (n for x in leaves if type(x) in (int, Fraction) for n in x.as_integer_ratio())
    for k, n in enumerate((n for n in whole if abs(n) >= _LARGE), 1):
        texts[f"large integer {k} of output in base 16"] = f"{n:x}"[:MOST_READ]
        if abs(n) < 10**300:
            texts[f"large integer {k} of output"] = str(n)
    found: dict[Place, Any] = {}
    for where, text in texts.items():
        codes = list(map(ord, text))
        found |= {("the code of character {} of {}", k, where): c for k, c in enumerate(codes, 1)}
        found |= {
            ("the code of character {} from the end of {}", k, where): c for k, c in enumerate(codes[::-1], 1)
        }
        found["the length of {}", where] = len(text)
    return found


def packed(shape: str, names: Sequence[str], leaves: Sequence[Any]) -> dict[Place, Any]:
    """The floats that could be packed into bytes."""
    found: dict[Place, Any] = {}
    for k, data in enumerate((leaf[:MOST_READ] for leaf in leaves if type(leaf) is bytes), 1):
        for order, kind, size in (("<", "d", 8), (">", "d", 8), ("<", "f", 4), (">", "f", 4)):
            for start in range(min(size, len(data))):
                read = struct.unpack_from(f"{order}{(len(data) - start) // size}{kind}", data, start)
                found |= {
                    (
                        "the {!r} packed at offset {} of bytes {} of output",
                        order + kind,
                        start + size * i,
                        k,
                    ): x
                    for i, x in enumerate(read)
                    if 1e-12 < abs(x) < 1e18
                }
    return found


def remainders(shape: str, names: Sequence[str], leaves: Sequence[Any]) -> dict[Place, Any]:
    """What is left by division, which noise on a coarse grid does not hide."""
    found: dict[Place, Any] = {}
    whole = [leaf for leaf in leaves if type(leaf) is int][:_MOST_DIVIDED]
    for k, n in enumerate(whole, 1):
        found |= {("integer {} of output modulo {}", k, m): n % m for m in (2, 3, 5, 7, 100, 256, 2**48)}
    for k, (_, _, x) in zip(range(1, _MOST_DIVIDED), _numbers(leaves), strict=False):
        if abs(x) < 1e9:
            found["the fractional part of number {} in output", k] = round(x % 1, 5) % 1
    return found


LENSES: dict[str, Lens] = {
    lens.__name__: lens
    for lens in (
        words,
        labelled,
        numbers,
        packed,
        characters,
        runs,
        remainders,
        fields,
        keyed,
        rows,
        totals,
        values,
    )
}


def read(found: dict[Place, Any], place: Place) -> float:
    """The number at a place. One that is missing is below every number."""
    value = found.get(place, math.nan)
    return float(value) if value == value else -math.inf


def pieces(out: Any, lens: str, places: Sequence[Place]) -> list[float]:
    names: list[str] = []
    shape, leaves = flatten(out, (), names)
    found = LENSES[lens](shape, names, leaves[:MOST_READ])
    return [read(found, place) for place in places]
