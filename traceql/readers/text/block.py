"""Searching and slicing a block of text at many byte positions at once."""

from functools import cached_property

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from traceql.model.columns import Column, Ints, Mask, ints

_COLOUR = r"\x1b\[[0-9;]*[A-Za-z]"
_PADDING = bytes(32)  # what a look a little past the end finds, and by a negative index one before the start
_MAX_DIGITS = 9


class Block:
    """Text without its colour codes, in which bytes that are not UTF-8 have become U+FFFD."""

    def __init__(self, data: bytes) -> None:
        if not data.isascii():
            data = data.decode(errors="replace").encode()
        if b"\x1b" in data:
            data = pc.replace_substring_regex(pa.scalar(data), _COLOUR, "").as_py()
        self.size = len(data)
        self._data = data + _PADDING
        self.bytes = np.frombuffer(self._data, np.uint8)
        self._words: npt.NDArray[np.uint64] = np.ndarray(len(self._data) - 7, "<u8", self._data, strides=(1,))

    @cached_property
    def line_ends(self) -> Ints:
        """Where each line break is, and then the end of the block."""
        return np.append(self.find(b"\n"), self.size)

    @cached_property
    def line_starts(self) -> Ints:
        return np.append(0, self.line_ends[:-1] + 1)

    def line_of(self, at: Ints) -> Ints:
        """The line of each position, from 0."""
        return np.searchsorted(self.line_ends, at)

    def words(self, at: Ints) -> npt.NDArray[np.uint64]:
        """The eight bytes from each position, the first one lowest."""
        return self._words[at]

    def holds(self, at: Ints, word: bytes) -> Mask:
        found = begins(self.words(at), word[:8])
        return found & self.holds(at + 8, word[8:]) if word[8:] else found

    def find(self, *words: bytes, key: int = 0) -> Ints:
        """Where any of the words begins. They share the byte at index `key`, and the rarer it is the better."""
        at = np.flatnonzero(self.bytes == words[0][key])
        if key:
            at = at[at >= key] - key
        if len(words[0]) == 1:
            return at
        first = self.words(at)
        found = np.zeros(len(at), np.bool_)
        for word in words:
            rows = np.flatnonzero(begins(first, word[:8]))
            found[rows[self.holds(at[rows] + 8, word[8:])] if word[8:] else rows] = True
        return at[found]

    def following(self, byte: bytes, at: Ints) -> Ints:
        """Where `byte` next stands from each position on, or the end of the block."""
        places = np.append(self.find(byte), self.size)
        return places[np.searchsorted(places, at)]

    def integers(self, at: Ints) -> tuple[Ints, Ints]:
        """The number that begins at each position, or -1, and where it ends."""
        values, ends = np.full(len(at), -1, np.int32), at.copy()
        rows, number = np.arange(len(at)), np.zeros(len(at), np.int32)
        for length in range(1, _MAX_DIGITS + 1):
            digit = self.bytes[at + (length - 1)] - np.uint8(ord("0"))
            more = np.flatnonzero(digit < 10)
            rows, at, number = rows[more], at[more], number[more] * 10 + digit[more]
            values[rows], ends[rows] = number, at + length
        return values, ends

    def slices(self, starts: Ints, ends: Ints) -> Column:
        """A copy of stretches that are in order and do not overlap."""
        return self._alternating(starts, ends).drop_null()

    def distinct(self, starts: Ints, ends: Ints) -> Column:
        """As `slices`, but dictionary-encoded."""
        coded = self._alternating(starts, ends).dictionary_encode()
        return pa.DictionaryArray.from_arrays(ints(coded)[::2], coded.dictionary, safe=False)

    def _alternating(self, starts: Ints, ends: Ints) -> Column:
        """The stretches without a copy. Arrow's strings must adjoin, so what lies between two is a NULL."""
        offsets = np.full(2 * len(starts) + 1, self.size, np.int32)
        offsets[:-1:2], offsets[1::2] = starts, ends
        valid = pa.py_buffer(b"\x55" * (len(starts) // 4 + 1))
        return pa.StringArray.from_buffers(2 * len(starts), pa.py_buffer(offsets), pa.py_buffer(self._data), valid)


def begins(words: npt.NDArray[np.uint64], start: bytes) -> Mask:
    """Which of `Block.words` begin with these bytes."""
    return words & np.uint64(256 ** len(start) - 1) == np.uint64(int.from_bytes(start, "little"))
