"""Looking through every piece of the outputs on two inputs, for the places where they differ."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat, takewhile
from weakref import WeakKeyDictionary

import numpy as np

from exactdp.engine.support import deadline
from exactdp.properties.blackbox import pieces
from exactdp.properties.blackbox.features import MOST_FITTED
from exactdp.properties.blackbox.pieces import LAST_NUMBER, LENSES, MOST_READ, NUMBER, Place, is_binary, read
from exactdp.properties.blackbox.sample import Block, Floats, Sample
from exactdp.properties.blackbox.screening import best, scores, screened
from exactdp.properties.events.event import Event, literal

BUDGET = 2**19  # values and characters, over all the inputs

_LEAST_ROWS, _MOST_TOGETHER = 50, 2048
# Noise in single precision repeats about 20 of this many values.
_REPEAT_ROWS, _REPEAT_COLUMNS, _LEAST_REPEATED = 20_000, 8, 60
_WIDEST_FITTED = 1e9  # A step of 1 in a wider integer may be taken for rounding.
_SHORT = 40  # bytes or characters, too few to be worth compressing
_ENCODED = re.compile(r"[A-Za-z0-9+/=_-]{80}")


def _found(sample: Sample, lens: str) -> Iterator[tuple[int, dict[Place, float]]]:
    look = LENSES[lens]
    for shape, block in sample.blocks.items():
        for turn, (names, leaves) in zip(block.turns.tolist(), block.named_leaves(), strict=True):
            deadline.check()
            yield turn, look(shape, names, leaves)


@dataclass(frozen=True)
class Pieces:
    """Every output, as the numbers that one lens finds at some places."""

    lens: str
    places: Sequence[Place]
    _read: WeakKeyDictionary[Sample, Block] = field(default_factory=WeakKeyDictionary, compare=False)

    def block(self, sample: Sample) -> Block:
        if sample not in self._read:
            self._read[sample] = self._block(sample)
        return self._read[sample]

    def _block(self, sample: Sample) -> Block:
        table = np.empty((len(self.places), sample.size))
        for turn, found in _found(sample, self.lens):
            table[:, turn] = [read(found, place) for place in self.places]
        names = [place[0].format(*place[1:]) for place in self.places]
        return Block(names, np.arange(sample.size), table)

    def event(self, code: str, text: str, takes_least: bool) -> Event:
        places = ", ".join("(" + "".join(f"{literal(x)}, " for x in place) + ")" for place in self.places)
        return Event(
            f"(lambda x: {code})(pieces(out, {self.lens!r}, [{places}]))",
            text + ", or there is none" * takes_least,
            uses=(pieces.pieces,),
        )


@dataclass(frozen=True)
class _Seen:
    """What one lens finds in a sample: how often each place occurs, and a table of the usual ones."""

    counts: Counter[Place]
    columns: dict[Place, int]
    table: Floats

    @staticmethod
    def of(sample: Sample, lens: str) -> _Seen:
        rows = [found for _, found in sorted(_found(sample, lens), key=lambda row: row[0])]
        counts = Counter(chain.from_iterable(rows))
        usual = [place for place, n in counts.items() if n * 10 >= len(rows) and n > 2]
        table = np.array([list(map(row.get, usual, repeat(math.nan))) for row in rows], float)
        columns = {place: column for column, place in enumerate(usual)}
        return _Seen(Counter({place: n for place, n in counts.items() if n > 1}), columns, table)

    def suspects(self, other: _Seen) -> list[Place]:
        places = list(self.counts | other.counts)
        ratios, alone = scores(*(np.array([x.counts[p] for p in places], float) for x in (self, other)))
        shared = [place for place in self.columns if place in other.columns]
        if shared:
            more = screened(*(x.table[:, [x.columns[p] for p in shared]] for x in (self, other)))
            ratios, alone = np.append(more[0], ratios), np.append(more[1], alone)
        places = shared + places
        return list(dict.fromkeys(places[i] for i in best(ratios, alone, 2)))


def _runs(first: _Seen, second: _Seen, rows: int) -> Iterator[list[Place]]:
    """The usual numbers in order, and from the end as well if a part of varying length may shift them."""
    for words in (NUMBER, LAST_NUMBER):
        series = ((words, "in output", k) for k in range(1, _MOST_TOGETHER + 1))
        places = list(takewhile(lambda p: min(first.counts[p], second.counts[p]) * 2 > rows, series))
        if len(places) > 1:
            yield places
        ends = ((NUMBER, "in output", k) for k in (len(places), len(places) + 1))
        if [each.counts[end] for end in ends for each in (first, second)] == [rows, rows, 0, 0]:
            return


def _is_plain(samples: Sequence[Sample]) -> bool:
    """Whether the outputs are all of one shape and hold no text, so that their columns say nearly all."""
    blocks = [block for sample in samples for block in sample.blocks.values()]
    return len({shape for x in samples for shape in x.blocks}) == 1 and not any(b.texts for b in blocks)


def _is_listable(samples: Sequence[Sample]) -> bool:
    """Whether so few outputs differ that each can be counted by itself."""
    blocks = [(shape, block) for sample in samples for shape, block in sample.blocks.items()]
    seen: set[object] = set()
    most = max(4, sum(sample.size for sample in samples) // 100)
    for shape, block in blocks:
        for leaves in block.leaves():
            seen.add((shape, *leaves))
            if len(seen) > most:
                return False
    return True


class Survey:
    """One look at the samples of some inputs, each read once however many pairs it is in.

    Args:
        named: Whether the types and names of an output's parts count, as well as its leaves.
    """

    def __init__(self, inputs: int = 2, *, named: bool = True) -> None:
        self._budget, self._named = BUDGET // inputs, named
        self._seen: WeakKeyDictionary[Sample, dict[tuple[str, int], _Seen]] = WeakKeyDictionary()
        self.fewest = math.inf  # outputs that were looked through, where columns would not do

    def _lenses(self, samples: Sequence[Sample]) -> list[str]:
        blocks = [block for sample in samples for block in sample.blocks.values()]
        if not _is_plain(samples):
            texts = {type(column[0]) for block in blocks for column in block.texts.values()}
            unused = dict.fromkeys(("fields", "keyed", "rows", "totals"), not self._named) | {
                "packed": bytes not in texts
            }
            unused |= dict.fromkeys(("words", "labelled", "runs"), not texts)
            return [lens for lens in LENSES if not unused.get(lens)]
        head = np.concatenate([block.numbers[:_LEAST_ROWS] for block in blocks])
        whole = any(column.dtype.kind in "iO" for column in blocks[0].columns)
        repeats = head.shape[1] > 1 and any(len(np.unique(b.numbers)) < b.numbers.size for b in blocks)
        repeated = ["values", *["rows"] * self._named] * repeats
        # Elsewhere a fitted sum of the columns finds all that this lens could.
        unfitted = head.shape[1] > MOST_FITTED or (head.shape[1] > 1 and bool(np.isnan(head).any()))
        unfitted |= whole and head.shape[1] > 1 and bool((np.abs(head) > _WIDEST_FITTED).any())
        return (
            repeated
            + ["totals"] * (unfitted and self._named)
            + ["characters", "remainders"] * whole
            + ["keyed"] * (self._named and (whole or repeats))
        )

    def _look(self, sample: Sample, lens: str, rows: int) -> _Seen:
        known = self._seen.setdefault(sample, {})
        if (lens, rows) not in known:
            known[lens, rows] = _Seen.of(sample.between(0, rows), lens)
        return known[lens, rows]

    def leads(self, first: Sample, second: Sample) -> Iterator[tuple[Pieces, tuple[Sample, Sample], bool]]:
        """Places that look suspect, other outputs to try them on, and whether to try them together."""
        samples = first, second
        size = min(first.size, second.size)
        if size < 2 or _is_listable(samples):
            return
        width = 2 ** math.ceil(math.log2(max(8, *(sample.weight / sample.size for sample in samples))))
        rows = min(size // 2, max(_LEAST_ROWS, self._budget // width))
        plain = _is_plain(samples)
        self.fewest = self.fewest if plain else min(self.fewest, rows)
        others = first.between(size - rows, size), second.between(size - rows, size)
        for lens in self._lenses(others):
            a, b = (self._look(sample, lens, rows) for sample in samples)
            if places := a.suspects(b):
                yield Pieces(lens, places), others, False
            if lens == "numbers":
                for places in _runs(a, b, rows):
                    yield Pieces(lens, places), others, True


def on_own_values(first: Sample, second: Sample) -> bool:
    """Whether some number keeps to values that the other input hardly ever gives, in a range that both cover.

    Noise from a seed of up to about 21 bits does. No range of values shows that, but a list of them would.
    """
    for shape in first.blocks.keys() & second.blocks.keys():
        tables = (each.blocks[shape].numbers[:_REPEAT_ROWS, :_REPEAT_COLUMNS].T for each in (first, second))
        for own, other in zip(*tables, strict=True):
            values, counts = np.unique(own, return_counts=True)
            if np.count_nonzero(counts > 1) < _LEAST_REPEATED or not np.isfinite(other).all():
                continue
            low, high = np.quantile(other, [0.05, 0.95])
            repeated, others = values[(counts > 1) & (low < values) & (values < high)], np.sort(other)
            # A last bit may differ by rounding. The nearest value is not so close by chance.
            blur = 4 * np.spacing(max(abs(low), abs(high)))
            met = others.searchsorted(values + blur, "right") > others.searchsorted(values - blur)
            if len(repeated) >= max(_LEAST_REPEATED, 20 * int(met.sum())):
                return True
    return False


def unread(sample: Sample) -> Iterator[str]:
    """The parts of these outputs that no event can examine, each with a remedy."""
    for block in sample.blocks.values():
        if len(block.names) > MOST_READ:
            yield f"all after the first {MOST_READ:,} values of an output; return fewer at a time"
    columns: dict[str, list[str | bytes]] = {}
    for block in sample.blocks.values():
        for slot, column in block.texts.items():
            columns.setdefault(block.names[slot], []).extend(column)
    for name, texts in columns.items():
        lengths = set(map(len, texts))
        if max(lengths) > MOST_READ:
            yield f"all after the first {MOST_READ:,} characters of {name}; return less at a time"
        elif max(lengths) > _SHORT and len(lengths) > 1 and len(distinct := set(texts)) * 2 > len(texts):
            text = max(distinct, key=len)
            if is_binary(text) or _ENCODED.search(text if isinstance(text, str) else text.decode("latin-1")):
                yield (
                    f"{name}, which is encoded and varies in length, so its fields have no fixed places; "
                    "return the values from before they are encoded"
                )
