"""A seed or a generator's state in an output, however it got there."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from exactdp.engine.outputs import UnknownOutput, flatten

_DIGITS = re.compile(r"(?<![\d.])\d{1,200}")
_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)")
_MOST_LEAVES = 4096


class Released(NamedTuple):
    """What some outputs hold.

    Attributes:
        scalars: The texts, bytes and wide integers in any of them, also those that a text spells.
        constants: The integers in all of them, however small.
        labels: Those that a text spells.
    """

    scalars: frozenset[str | bytes | int] = frozenset()
    constants: frozenset[int] = frozenset()
    labels: frozenset[int] = frozenset()


def _spelt(leaf: Any) -> list[int]:
    if type(leaf) is str:
        return list(map(int, (*_DIGITS.findall(leaf), *map("".join, _DATE.findall(leaf)))))
    whole = type(leaf) is int or (type(leaf) is float and (leaf.is_integer() or 2**16 < leaf < 2**64))
    return [int(leaf)] if whole else []


def released_in(outputs: Iterable[Any]) -> Released:
    scalars, each, labels = set[str | bytes | int](), list[set[int]](), set[int]()
    for output in outputs:
        with suppress(UnknownOutput):
            shape, leaves = flatten(output)
            leaves = leaves[:_MOST_LEAVES] + leaves[_MOST_LEAVES:][-_MOST_LEAVES:]
            each.append({number for leaf in leaves for number in _spelt(leaf)})
            labels.update(number for leaf in leaves if type(leaf) is str for number in _spelt(leaf))
            scalars.update(leaf for leaf in (shape, *leaves) if type(leaf) in (str, bytes))
            scalars.update(number for number in each[-1] if number >> 16 > 0)
    constants = frozenset(set.intersection(*each) if each else ())
    return Released(frozenset(scalars), constants, constants & labels)
