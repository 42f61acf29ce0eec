"""Reading one object with care, and mending the invalid JSON that profilers write."""

import json
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from traceql.readers.trace_event.forms import DECODER, SOUND_STRING, WINDOWS_PATH, check_nesting, is_garbled

MAX_EVENT = 16 << 20
_MAX_REPAIR = 256 << 10

OPENING = re.compile(rb'\{(?<!:\{)(?<!:\s\{)\s*"')  # of an object that is not the value of a key
_PHASE = re.compile(rb'"ph"\s*:')
_LANDMARK = re.compile(rb'"(ph|traceEvents)"\s*:')
_GOES_ON = re.compile(rb'[^\n"{\]]*"')
_CUT_WORD = re.compile(r"[-+.\w\\]*\s*\Z")

_SOUND = SOUND_STRING.encode()
_AFTER_VALUE = rb'\s*(?:,\s*"?[^"\n]*"\s*:|,?\s*\}[\s,]*(?:[}\]{]|(?<!\})"|\Z))'
_AFTER_NAME = rb'\s*,\s*"(?:ph|cat|pid|tid|ts|dur|args)"\s*:'
# A name may hold what looks like JSON, so it runs to the next key that an event is known to have.
_BROKEN_NAME = re.compile(rb'("name"\s*:\s*")(?!%s"%s)(.{0,8192}?)(?="%s)' % (_SOUND, _AFTER_VALUE, _AFTER_NAME), re.S)
_BROKEN_VALUE = re.compile(rb'((?<!\\)"\s*:\s*")(?!%s"%s)(.*?)(?="%s)' % (_SOUND, _AFTER_VALUE, _AFTER_VALUE), re.S)
_STRING = rb'"(?:[^"\\]++|\\.)*+"'


class Found(NamedTuple):
    end: int
    event: bytes | None = None  # None for an object that is no event
    repairs: tuple[str, ...] = ()


class IncompleteError(Exception):
    """The object goes on beyond the end of the data."""


def _requote(found: re.Match[bytes]) -> bytes:
    if _PHASE.search(found[2]):  # an unclosed string, which must not swallow the next event
        return found[0]
    return found[1] + json.dumps(found[2].decode(), ensure_ascii=False)[1:-1].encode()


def _outside(pattern: bytes, replace: Callable[[re.Match[bytes]], bytes]) -> Callable[[bytes], bytes]:
    """A substitution that leaves strings alone."""
    either = re.compile(rb"%s|%s" % (_STRING, pattern))
    return lambda text: either.sub(lambda found: found[0] if found[0].startswith(b'"') else replace(found), text)


_BARE_WORD = rb"(?<=[:,\[\s])(?!true\b|false\b|null\b)(?:[-+]?[A-Za-z][\w/()]*|-?\d\.#\w+|-?0\d[-+.\w]*)(?=\s*[,}\]])"
_UNESCAPED = "a string with unescaped quotes, backslashes or control characters"
_REPAIRS: list[tuple[str, Callable[[bytes], bytes]]] = [
    ("bytes that are not UTF-8", lambda text: text.decode(errors="replace").encode()),
    (_UNESCAPED, lambda text: WINDOWS_PATH.sub(lambda found: found[0].replace(b"\\", b"\\\\"), text)),
    (_UNESCAPED, lambda text: _BROKEN_NAME.sub(_requote, text)),
    ("a key without its opening quote", lambda text: re.sub(rb'(,\s*)(tid"\s*:)', rb'\1"\2', text)),
    (_UNESCAPED, lambda text: _BROKEN_VALUE.sub(_requote, text)),
    ("a value without quotes", _outside(_BARE_WORD, lambda found: b'"%s"' % found[0])),
    ("a key without a value", _outside(rb":(?=\s*[,}])", lambda _: b": null")),
    ("a comma too many", _outside(rb",(?=\s*[,}\]])", lambda _: b"")),
]


def read_object(data: bytes, start: int, final: bool) -> Found | None:
    """The object that opens at `start`; None if it is beyond repair, or holds events without being one."""
    size, found = 1 << 10, None
    while True:
        text = data[start : start + size]
        check_nesting(text)
        try:
            found = _read(text)
            break
        except IncompleteError:
            landmark = _LANDMARK.search(text)
            if size >= MAX_EVENT or (landmark and landmark[1] != b"ph"):
                return None
            if start + size >= len(data):
                if not final:
                    raise
                break
            size *= 4
    if found and not found.event and _PHASE.search(text, 0, found.end):
        return None
    # A name with "} in it makes an event seem to end early.
    if not found or _GOES_ON.match(data, start + found.end):
        found = _repaired(data, start, final) or found
    return found and found._replace(end=start + found.end)


def _repaired(data: bytes, start: int, final: bool) -> Found | None:
    for end in _possible_ends(data, start):
        if found := _mend(data[start:end]):
            return found
        if end == len(data) and not final:
            raise IncompleteError
    return None


def _read(text: bytes) -> Found | None:
    """The valid object at the start of `text`, if there is one."""
    letters = text.decode("latin-1")
    try:
        value, end = DECODER.raw_decode(letters)
    except json.JSONDecodeError as error:
        if error.msg.startswith("Unterminated") or _CUT_WORD.match(letters, error.pos):
            raise IncompleteError from None
        return None
    except ValueError:
        return None
    if "ph" not in value:
        return Found(end)
    return None if is_garbled(text[:end]) else Found(end, text[:end])


def _possible_ends(data: bytes, start: int) -> Iterator[int]:
    """An event ends before the next one opens, but an object in one of its lists or strings looks much the same."""
    limit = min(start + _MAX_REPAIR, len(data))
    for count, opening in enumerate(OPENING.finditer(data, start + 1, limit)):
        yield opening.start()
        if count == 16 or len(_PHASE.findall(data, start, opening.start())) > 1:
            return
    yield limit


def _mend(broken: bytes) -> Found | None:
    landmark = _LANDMARK.search(broken)
    if not landmark or landmark[1] != b"ph":
        return None
    text = broken
    repairs: dict[str, None] = {}
    for description, repair in _REPAIRS:
        if (mended := repair(text)) == text:
            continue
        text, repairs[description] = mended, None
        check_nesting(text)
        try:
            found = _read(text)
        except IncompleteError:
            continue
        if found and found.event:
            # Repairs add and remove no braces, so those that are left over tell where the event ended before.
            end = len(broken.rsplit(b"}", text.count(b"}", found.end) + 1)[0]) + 1
            return Found(end, found.event, tuple(repairs))
    return None
