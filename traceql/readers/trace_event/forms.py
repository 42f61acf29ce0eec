"""The form of an event: its text with every digit turned into a 9.

Hundreds of thousands of events have a few thousand forms, and events of one form have each value at the same offset.
So JSON is parsed once for each form, and values are cut out of the events a column at a time.
"""

import json
import re
from array import array
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, NoReturn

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
_KEY = re.compile(
    r'[ \t\r\n]*[{,][ \t\r\n]*("((?:[^"\\\0-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+)")[ \t\r\n]*:[ \t\r\n]*'
)
_END = re.compile(r"\s*\}[\s,]*\Z")
_FILLED = re.compile(r'\{\s*"')
_PLAIN_TIME = re.compile(r"(9{1,18})(?:\.9+)?")
_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"')
# In C:\new\train.py every backslash happens to start an escape, so the JSON is valid and the name is wrong.
WINDOWS_PATH = re.compile(rb'"[^"\\]*(?:\\[bfnrt][\w .-]+)+\.py\(\d+\)')


class TooDeepError(Exception):
    """An event has more than MAX_NESTING levels."""


class Member(NamedTuple):
    """Offsets of `"key": value`."""

    key: int
    key_end: int
    value: int
    end: int


def _refuse(word: str) -> NoReturn:
    raise ValueError(word)


DECODER = json.JSONDecoder(parse_constant=_refuse)
_scan: Any = DECODER.scan_once  # type: ignore[attr-defined]


def masked(data: bytes) -> npt.NDArray[np.uint8]:
    """Bytes that are equal where the forms are equal. Subtracting wraps around, which leaves digits the smallest."""
    shifted = np.frombuffer(data, np.uint8) - ord("0")
    return np.maximum(shifted, 9, out=shifted)


def fold(key: str) -> str:
    return key.encode().translate(_NINES).decode()


def members(text: str, position: int = 0) -> Iterator[tuple[str, Member]]:
    """The members of the object at `position`, as far as they are valid."""
    found = _KEY.match(text, position) if text.startswith("{", position) else None
    while found:
        try:
            end = _scan(text, found.end())[1]
        except (ValueError, StopIteration):
            return
        yield found[2], Member(*found.span(1), found.end(), end)
        found = _KEY.match(text, end)
        if found and "{" in text[end : found.start(1)]:
            return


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

    def __init__(self, text: str, found: dict[str, Member]) -> None:
        later = {key: member for key, member in found.items() if key not in _READ_AT_ONCE}
        start = min((member.key for member in later.values()), default=0)
        end = max((member.end for member in later.values()), default=0)
        self._details = text[start:end]
        self.top = {key: Member(*(offset - start for offset in member)) for key, member in later.items()}

        layout = array("i")
        for key in (*LABELS, *TIMES):
            member = found.get(key)
            value = text[member.value : member.end] if member else "null"
            layout.extend((member.value, len(value)) if member and value != "null" else (0, 0))
            if key in TIMES:
                plain = _PLAIN_TIME.fullmatch(value)
                layout.append(plain.end(1) if plain else 0)
        phase = text[found["ph"].value : found["ph"].end]
        layout.extend((start, end - start, ord(phase[1]) if len(phase) == 3 and phase[0] == '"' else ord("?")))
        self.layout = layout.tobytes()

    def entries(self) -> list[tuple[str, Member]]:
        """The members of `args`. Keys that differ only in their digits look alike."""
        return list(members(self._details, self.top["args"].value)) if "args" in self.top else []

    @cached_property
    def args(self) -> dict[str, Member]:
        return dict(self.entries())

    @cached_property
    def has_args(self) -> bool:
        """Whether `args` is an object with something in it."""
        return "args" in self.top and bool(_FILLED.match(self._details, self.top["args"].value))

    @cached_property
    def extras(self) -> list[tuple[int, int]]:
        """The offsets of the details other than `args`, or with it if it is a list, a string or a number."""
        top = self.top.items()
        return [(at.key, at.end) for key, at in top if key != "args" or self._details[at.value] not in "{n"]


class Forms(dict[bytes, Form | None]):
    """The form for a masked text; None unless that is one valid event and its separator."""

    MOST = 100_000

    def __missing__(self, key: bytes) -> Form | None:
        if len(self) > self.MOST:
            self.clear()
        self[key] = form = _parse(key.translate(_UNMASK))
        return form


def _parse(data: bytes) -> Form | None:
    if b'"ph"' not in data:
        return None
    check_nesting(data)
    text = data.decode("latin-1")  # one character for each byte, so that offsets are those of the bytes
    found: dict[str, Member] = {}
    for key, member in members(text):
        found[key + str(member.key) if "9" in key and key in found else key] = member
    if "ph" not in found or not _END.match(text, max(member.end for member in found.values())):
        return None
    return None if is_garbled(data) else Form(text, found)


def is_garbled(data: bytes) -> bool:
    """Whether text that parses is in need of repair all the same."""
    if b"\\" in data and WINDOWS_PATH.search(data):
        return True
    return not data.isascii() and data.decode(errors="replace").encode() != data
