"""The form of an event: its text with every digit turned into a 9.

Hundreds of thousands of events have a few thousand forms, and events of one form have each value at the same offset.
So JSON is parsed once for each form, and values are cut out of the events a column at a time.
"""

import json
import re
from array import array
from functools import cached_property
from itertools import accumulate
from typing import Any, NoReturn

import numpy as np
import numpy.typing as npt

MAX_NESTING = 100
LABELS = ("name", "cat", "pid", "tid")
TIMES = ("ts", "dur")
# The columns of `Form.layout`. A field has a start and a length; a time also has the length of its whole part.
LAYOUT = {"name": 0, "cat": 2, "pid": 4, "tid": 6, "ts": 8, "dur": 11, "details": 14, "ph": 16}
_READ_AT_ONCE = frozenset((*LABELS, *TIMES, "ph"))

_NINES = bytes.maketrans(b"012345678", b"9" * 9)
_UNMASK = bytes((byte + ord("0")) % 256 for byte in range(256))
SOUND_STRING = r'(?:[^"\\\0-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+'  # what may stand between the quotes
_KEY = rf'[ \t\r\n]*+"({SOUND_STRING})"[ \t\r\n]*+:[ \t\r\n]*+'
_FIRST_KEY, _NEXT_KEY = re.compile(r"\{" + _KEY), re.compile(r"[ \t\r\n]*+," + _KEY)
_END = re.compile(r"\s*\}[\s,]*\Z", re.ASCII)
_ABSENT = (0, 0, 0, 0)
_FILLED = re.compile(r'\{\s*"')
_PLAIN_TIME = re.compile(r"(9{1,18})(?:\.9+)?")
_HEXADECIMAL = re.compile(rb"9x[9a-f]+")
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')
# In C:\new\train.py every backslash happens to start an escape, so the JSON is valid and the name is wrong.
WINDOWS_PATH = re.compile(rb'"[^"\\]*(?:\\[bfnrt][\w .-]+)+\.py\(\d+\)')


class TooDeepError(Exception):
    """An event has more than MAX_NESTING levels."""


Member = tuple[int, int, int, int]  # the offsets at which the key, with its quotes, and the value start and end


def _refuse(word: str) -> NoReturn:
    raise ValueError(word)


DECODER = json.JSONDecoder(parse_constant=_refuse)
_scan: Any = DECODER.scan_once  # type: ignore[attr-defined]


def masked(data: bytes | memoryview) -> npt.NDArray[np.uint8]:
    """Bytes that are equal where the forms are equal. Subtracting wraps around, which leaves digits the smallest."""
    shifted = np.frombuffer(data, np.uint8) - ord("0")
    return np.clip(shifted, np.uint8(9), np.uint8(255), out=shifted)  # many times faster than np.maximum


def fold(key: str) -> str:
    return key.encode().translate(_NINES).decode()


def members(text: str, position: int = 0) -> list[tuple[str, Member]]:
    """The members of the object at `position`, as far as they are valid."""
    listed = []
    found = _FIRST_KEY.match(text, position)
    try:
        while found:
            (key, key_end), value = found.span(1), found.end()
            end = _scan(text, value)[1]
            listed.append((found[1], (key - 1, key_end + 1, value, end)))
            found = _NEXT_KEY.match(text, end)
    except (ValueError, StopIteration):
        return []
    return listed


def check_nesting(text: bytes) -> None:
    if text.count(b"[") + text.count(b"{") > MAX_NESTING:
        brackets = re.findall(rb"[][{}]", _STRING.sub(b"", text))
        for depth in accumulate(1 if bracket in b"[{" else -1 for bracket in brackets):
            if depth > MAX_NESTING:
                raise TooDeepError
            if depth <= 0:
                return


class Form:
    """Where an event's values are. Its details run from the first to the last member that is not read at once."""

    def __init__(self, text: str, listed: list[tuple[str, Member]]) -> None:
        later = [(key, member) for key, member in listed if key not in _READ_AT_ONCE]
        start, end = (later[0][1][0], later[-1][1][3]) if later else (0, 0)
        self._details = text[start:end]
        self.may_have_surrogates = "\\ud" in self._details or "\\uD" in self._details
        self._later = [(key, (a - start, b - start, c - start, d - start)) for key, (a, b, c, d) in later]

        found = dict(listed)
        layout: list[int] = []
        for key in (*LABELS, *TIMES):
            _, _, value, value_end = found.get(key, _ABSENT)
            layout += (0, 0) if text[value] == "n" else (value, value_end - value)
            if key in TIMES:
                plain = _PLAIN_TIME.fullmatch(text, value, value_end)
                layout.append(len(plain[1]) if plain else 0)
        phase = text[found["ph"][2] : found["ph"][3]]
        layout += (start, end - start, ord(phase[1]) if len(phase) == 3 and phase[0] == '"' else ord("?"))
        self.layout = array("i", layout).tobytes()

    @cached_property
    def top(self) -> dict[str, tuple[int, int]]:
        """The offsets in the details of the record's own values."""
        return {key: member[2:] for key, member in self._later}

    def entries(self) -> list[tuple[str, Member]]:
        """The members of `args`. Keys that differ only in their digits look alike."""
        return members(self._details, self.top["args"][0]) if "args" in self.top else []

    @cached_property
    def args(self) -> dict[str, tuple[int, int]]:
        return {key: member[2:] for key, member in self.entries()}

    @cached_property
    def said(self) -> list[tuple[int, int]]:
        """The offsets of lists of members: that inside `args`, and each other member of the details."""
        spans = []
        for key, (start, _, value, end) in self._later:
            if key != "args" or self._details[value] not in "{n":
                spans.append((start, end))
            elif _FILLED.match(self._details, value):
                spans.insert(0, (value + 1, end - 1))
        return spans


class Forms(dict[bytes, Form | None]):
    """The form for a masked text; None unless that is one valid event and its separator."""

    MOST = 100_000

    def __missing__(self, key: bytes) -> Form | None:
        if len(self) > self.MOST:
            self.clear()
        text = key.translate(_UNMASK)
        # Addresses would multiply the forms, were their letters not taken for digits too.
        plain = _HEXADECIMAL.sub(lambda found: b"9x".ljust(len(found[0]), b"9"), text)
        self[key] = form = _parse(text) if plain == text else self[masked(plain).tobytes()]
        return form


def _parse(data: bytes) -> Form | None:
    if b'"ph"' not in data:
        return None
    check_nesting(data)
    text = data.decode("latin-1")  # one character for each byte, so that offsets are those of the bytes
    listed = members(text)
    if "ph" not in dict(listed) or not _END.match(text, listed[-1][1][3]):
        return None
    return None if is_garbled(data) else Form(text, listed)


def is_garbled(data: bytes) -> bool:
    """Whether text that parses is in need of repair all the same."""
    if b"\\" in data and WINDOWS_PATH.search(data):
        return True
    return not data.isascii() and data.decode(errors="replace").encode() != data
