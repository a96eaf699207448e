"""Free text as weighted terms: words, pairs of words, and groups of 3 and 4 letters.

A term is known only by its hash, so a model holds none of the words that it was trained on. Stored
models depend on these hashes, so how they are made must never change.
"""

import hashlib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from math import nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jurybox.checked import Floats, Ints, Singles
from jurybox.compiled import compiled
from jurybox.readers.cells import spelling

MOST_CHARACTERS = 20_000  # of one cell; the rest is not read
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W{UNSPACED}]+|\S")
_SPACE, _PRIME = 32, 0x9E3779B97F4A7C15

# A matrix holds a number for each text, by which the text itself is found here.
type Texts = Mapping[float, str]
NO_TEXTS: Texts = {}


class TextNumbers(dict[Any, float]):
    """Each cell's number: between 0 and 1, and equal for equal texts. It adds them to `texts`."""

    def __init__(self, texts: dict[float, str]) -> None:
        super().__init__()
        self._texts = texts

    def __missing__(self, cell: Any) -> float:
        if not (text := spelling(cell)[:MOST_CHARACTERS]):
            return nan
        digest = hashlib.blake2b(text.encode(), digest_size=6).digest()
        self[cell] = number = (int.from_bytes(digest) + 0.5) / 2**48
        self._texts[number] = text
        return number


def texts_in(cells: Floats, texts: Texts) -> list[str]:
    """The texts that these cells stand for. A gap is an empty text."""
    return [texts.get(cell, "") for cell in cells.tolist()]


class TermCounts(NamedTuple):
    """Compressed rows: text i has `terms[j]` `counts[j]` times, for j from `starts[i]` on.

    Words and their pairs have even numbers, and groups of letters odd ones.
    """

    starts: Ints
    terms: NDArray[np.int32]
    counts: Singles

    @classmethod
    def of(cls, texts: Sequence[str], size: int) -> TermCounts:
        """With the terms hashed to numbers under `size`, which is a power of two."""
        words = (_WORD.findall(unicodedata.normalize("NFKC", text).casefold()) for text in texts)
        spaced = [f" {' '.join(each)} " if each else "" for each in words]
        letters = np.frombuffer(bytearray("".join(spaced), "utf-32-le"), np.uint32)
        ends = np.cumsum([len(text) for text in spaced], dtype=np.int64)
        keys, counts = np.unique(_hashed(letters, ends, size), return_counts=True)
        starts = keys.searchsorted(size * np.arange(len(texts) + 1))
        return cls(starts, (keys & (size - 1)).astype(np.int32), counts.astype(np.float32))

    def weighted(self, rarities: Singles) -> Singles:
        """(1 + log count) · rarity, where a text's words have length 1, and so have its groups."""
        values: Singles = (1 + np.log(self.counts)) * rarities[self.terms]
        _normalise(self.starts, self.terms, values)
        return values

    def times(self, rarities: Singles, weights: Singles) -> Floats:
        """The weighted terms times a matrix that has a row for each term."""
        return _product(self.starts, self.terms, self.weighted(rarities), weights)


@compiled("i8(u8, i8, i8)", inline=True)
def _term(hashed: Any, kind: int, size: int) -> int:
    mixed = (hashed ^ (hashed >> np.uint64(29))) * np.uint64(_PRIME)
    return int(np.int64(mixed >> np.uint64(33)) & (size - 2) | kind)


@compiled("i8[::1](u4[::1], i8[::1], i8)")
def _hashed(letters: NDArray[np.uint32], ends: Ints, size: int) -> Ints:
    """size · text + term, for each term of each text. A space stands before and after each word."""
    keys, count, start = np.empty(3 * len(letters), np.int64), 0, 0
    prime, zero = np.uint64(_PRIME), np.uint64(0)
    for text in range(len(ends)):
        word = before = zero
        one, two, three = np.uint64(_SPACE), zero, zero  # the hashes of so many last letters
        for at in range(start + 1, ends[text]):
            letter = np.uint64(letters[at])
            one, two, three, four = (
                letter,
                one * prime + letter,
                two * prime + letter,
                three * prime + letter,
            )
            keys[count] = size * text + _term(three, 1, size)
            keys[count + 1] = size * text + _term(four, 1, size)
            count += 2
            if letter != _SPACE:
                word = word * prime + letter
                continue
            keys[count] = size * text + _term(word, 0, size)
            keys[count + 1] = size * text + _term((before * prime + letter) ^ word, 0, size)
            count, before, word = count + 2, word, zero
        start = ends[text]
    return keys[:count]


@compiled("void(i8[::1], i4[::1], f4[::1])")
def _normalise(starts: Ints, terms: NDArray[np.int32], values: Singles) -> None:
    for text in range(len(starts) - 1):
        words = groups = 1e-30
        for at in range(starts[text], starts[text + 1]):
            square = float(values[at]) ** 2
            words, groups = words + square * (1 - terms[at] % 2), groups + square * (terms[at] % 2)
        words, groups = words**-0.5, groups**-0.5
        for at in range(starts[text], starts[text + 1]):
            values[at] *= groups if terms[at] % 2 else words


@compiled("f8[:, ::1](i8[::1], i4[::1], f4[::1], f4[:, ::1])")
def _product(starts: Ints, terms: NDArray[np.int32], values: Singles, weights: Singles) -> Floats:
    product = np.zeros((len(starts) - 1, weights.shape[1]))
    for text in range(len(product)):
        for at in range(starts[text], starts[text + 1]):
            for output in range(weights.shape[1]):
                product[text, output] += values[at] * weights[terms[at], output]
    return product
