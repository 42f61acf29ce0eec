"""What stands around the events: where each trace starts and ends, its top-level keys, and what was lost."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import pyarrow as pa

from traceql.readers.trace_event.pieces import Piece
from traceql.readers.trace_event.repair import MAX_EVENT
from traceql.readers.trace_event.sifting import Note

_MOST_ALIKE = 1000  # rows of `problems` with one message
_LONGEST_HEADER = 16 << 20

_EVENTS_KEY = re.compile(r'"traceEvents"\s*:\s*\[')
_OBJECT = re.compile(r'\{\s*"')
_ARRAY = re.compile(r"\[(?=\s*(?:\{|\Z))")
_SEPARATOR = re.compile(r"[\s,]*")
# After an event that cannot be read: the next one, or the end of the array.
_AFTER_DAMAGE = re.compile(r'(?<=\})\s*(?:,\s*(?=\{)|(?=\]\s*(?:\}(?!\s*[,}])|,\s*"\w+"\s*:|\Z)))')
_PHASE = re.compile(r'"ph"\s*:')
_LOST = "skipped an event that is cut off or not valid JSON"
_BLANK_LINE = re.compile(r"\n[ \t\r,]*(?=\n)")
_OTHER_LINE = re.compile(r"[^\n]*")


@dataclass
class Document:
    """One trace of a file: the records from `first` up to `last`."""

    first: int
    last: int = 0
    base: int = 0  # nanoseconds to add to every time
    rank: int | None = None
    truncated: bool = False
    tally: Counter[str] = field(default_factory=Counter)
    closing: str = ""  # what has yet to close: "]}", "]" for a bare array, or nothing for events with no array
    _rows: list[tuple[int | None, str, str]] = field(default_factory=list)
    _said: Counter[tuple[str, str]] = field(default_factory=Counter)
    _other_lines: int = 0
    _first_other: tuple[int, str] = (0, "")

    def report(self, severity: str, message: str, line: int | None = None) -> None:
        self._said[severity, message] += 1
        if self._said[severity, message] <= _MOST_ALIKE:
            self._rows.append((line, severity, message))

    def count(self, number: int, severity: str, message: str) -> None:
        """Report `message` with the number of cases, if there are any."""
        if number:
            self.report(severity, f"{message}: {number:,}")

    def pass_over(self, text: str, line: int) -> None:
        """Count text that is no part of the trace, unless it is what is left of an event."""
        lost = 0
        if _PHASE.search(text):
            for offset, content in enumerate(text.split("\n")):
                if _PHASE.search(content):
                    self.report("error", _LOST, line + offset)
                    lost += 1
        count = text.count("\n") + 1 - len(_BLANK_LINE.findall(f"\n{text}\n")) - lost
        if count and not self._other_lines:
            start = _end_of(_SEPARATOR, text, 0)
            self._first_other = line + text.count("\n", 0, start), text[start : start + 80].split("\n")[0].strip()
        self._other_lines += count

    def problems(self) -> pa.Table:
        rows = list(self._rows)
        for (severity, message), number in self._said.items():
            if number > _MOST_ALIKE:
                rows.append((None, severity, f"{message} ({number - _MOST_ALIKE:,} more times)"))
        if self._other_lines:
            line, text = self._first_other
            lines = f"{self._other_lines:,} line{'s' * (self._other_lines > 1)}"
            rows.append((line, "info", f"passed over {lines} of other output, starting with: {text}"))
        rows.sort(key=lambda row: (row[0] is None, row[0] or 0))
        return pa.table(
            {key: [row[index] for row in rows] for index, key in enumerate(("line", "severity", "message"))}
        )


class Container:
    """Takes the pieces of a file in order, and makes sense of the text between their events."""

    def __init__(self) -> None:
        self.documents = [Document(0)]
        self._rows, self._lines = 0, 1
        self._pending: Note | None = None  # text may go on in the next piece
        self._parts: list[bytes] = []
        self._declared = False

    def add(self, piece: Piece) -> None:
        notes = [(note, False) for note in piece.between] + [(note, True) for note in piece.repairs]
        for (row, line, text), repair in sorted(notes, key=lambda pair: (pair[0].row, pair[1])):
            row, line = row + self._rows, line + self._lines
            if self._pending and (repair or self._pending.row != row):
                self._flush()
            if repair:
                self.documents[-1].report("warning", f"repaired {text.decode()}", line)
            else:
                self._pending = self._pending or Note(row, line, b"")
                self._parts.append(text)
        self._rows += len(piece.details.codes)
        self._lines += piece.lines
        self._shed_other_output()

    def finish(self) -> list[Document]:
        """The traces; none if the file has neither an event nor a place for one."""
        self._flush()
        self._close(self._rows, self._lines)
        return self.documents if self._rows or self._declared else []

    def _shed_other_output(self) -> None:
        """There may be any amount of it before the trace."""
        if self._pending and not self._rows and sum(map(len, self._parts)) > 2 * _LONGEST_HEADER:
            text = b"".join(self._parts)
            end = text.rfind(b"\n", 0, -_LONGEST_HEADER) + 1 or _LONGEST_HEADER
            self.documents[-1].pass_over(text[:end].decode(errors="replace"), self._pending.line)
            self._pending, self._parts = Note(0, self._pending.line + text.count(b"\n", 0, end), b""), [text[end:]]

    def _close(self, row: int, line: int) -> None:
        document = self.documents[-1]
        document.last = row
        if document.closing:
            document.truncated = True
            document.report("warning", "the trace is cut off: its list of events does not end", line)

    def _flush(self) -> None:
        if not self._pending:
            return
        (row, line, _), text = self._pending, b"".join(self._parts).decode(errors="replace")
        self._pending, self._parts = None, []
        if _SEPARATOR.fullmatch(text):
            return
        while opening := _EVENTS_KEY.search(text):
            start = _still_open(_OBJECT, text[: opening.end()], "]}")
            self._between(text[: start or 0], line)
            if row > self.documents[-1].first or self._declared:
                self._close(row, line)
                self.documents.append(Document(row))
            if start is None:
                self.documents[-1].report("warning", "the keys before the events are not valid JSON", line)
            _read_keys(text[start or 0 : opening.start()], self.documents[-1])
            self._declared, self.documents[-1].closing = True, "]}"
            text, line = text[opening.end() :], line + text.count("\n", 0, opening.end())
        if not self.documents[-1].closing and (start := _still_open(_ARRAY, text, "0]")) is not None:
            self._between(text[:start], line)
            self.documents[-1].closing = "]"
            text, line = text[start + 1 :], line + text.count("\n", 0, start)
        self._between(text, line)

    def _between(self, text: str, line: int) -> None:
        document, position = self.documents[-1], 0
        while document.closing and (start := _end_of(_SEPARATOR, text, position)) < len(text):
            line += text.count("\n", position, start)
            if text[start] == "]":
                position = _read_trailer(text, start + 1, line, document)
            elif text[start] == "{":
                position = _read_stray(text, start, line, document)
            else:
                position = _end_of(_OTHER_LINE, text, start)
                document.pass_over(text[start:position], line)
            line += text.count("\n", start, position)
        document.pass_over(text[position:], line)


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position


def _decode(text: str, position: int = 0) -> tuple[Any, int] | None:
    try:
        return json.JSONDecoder().raw_decode(text, position)
    except (ValueError, RecursionError):
        return None


def _still_open(opening: re.Pattern[str], head: str, closing: str) -> int | None:
    """Where the value opens that is valid JSON once `closing` follows `head`."""
    whole = head + closing
    starts = [found.start() for found in opening.finditer(head)]
    # Other output comes before it, and its own values after it; one or the other is short.
    for start in chain(starts[:4], reversed(starts[4:][-256:])):
        found = _decode(whole, start)
        if found and found[1] == len(whole):
            return start
    return None


def _read_keys(text: str, document: Document) -> None:
    """The keys are searched for, because the text around them may be invalid."""
    if base := re.search(r'"baseTimeNanoseconds"\s*:\s*"?(\d{1,19})(?:"|\.0)?\s*[,}]', text):
        document.base = int(base[1]) if int(base[1]) < 1 << 62 else 0
    if info := re.search(
        r'"distributedInfo"\s*:\s*\{(?:[^{}]|\{[^{}]*\})*?"rank"\s*:\s*"?(\d{1,9})(?:"|\.0)?\s*[,}]', text
    ):
        document.rank = int(info[1])


def _read_trailer(text: str, start: int, line: int, document: Document) -> int:
    closing, document.closing = document.closing, ""
    if closing == "]":
        return start
    stub = '{"":0'
    found = _decode(stub + text[start:])
    end = start + found[1] - len(stub) if found else len(text)
    _read_keys(text[start:end], document)
    if not found:
        document.truncated = not re.search(r"\}[ \t\r]*(\n[^\"]*)?\Z", text[start:])
        fault = "cut off" if document.truncated else "not valid JSON"
        document.report("warning", f"the keys after the events are {fault}; no event was lost", line)
    return end


def _read_stray(text: str, start: int, line: int, document: Document) -> int:
    """An object among the events that is not one. xprof always ends with an empty one."""
    if found := _decode(text, start):
        document.tally["unusable" if found[0] else "empty"] += 1
        if found[0]:
            fault = f"is over {MAX_EVENT >> 20} MiB long" if found[1] - start > MAX_EVENT else 'has no "ph"'
            document.report("error", f"skipped an event that {fault}", line)
        return found[1]
    document.tally["unusable"] += 1
    document.report("error", _LOST, line)
    after = _AFTER_DAMAGE.search(text, start + 1)
    return after.end() if after else len(text)
