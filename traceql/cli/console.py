"""Standard output and standard error: colour, encoding, progress and paging."""

import codecs
import io
import os
import shutil
import sys
import time
from collections.abc import Iterable
from threading import Lock
from typing import TextIO, TypeAlias

from traceql.formatting import printable, printable_lines
from traceql.output.text import Paint, bar, coloured, plain, shortened, wrapped

Chunk: TypeAlias = str | bytes  # lines for a person, in the terminal's encoding; or data, which is always UTF-8

_LOOKALIKES = dict(zip("µ…·–─│┤└┬█▓▒░▏▎▍▌▋▊▉", "u~.--|+++##:.|||####", strict=True))
_PATIENCE, _REDRAW = 0.5, 0.1  # seconds before progress shows, and between its updates


def _spell(error: UnicodeError) -> tuple[str, int]:
    """Where the locale lacks a character: a lookalike for those that we draw with, and an escape for a log's."""
    assert isinstance(error, UnicodeEncodeError)
    letter = error.object[error.start]
    spelt = "*" if "⠀" <= letter <= "⣿" else _LOOKALIKES.get(letter) or ascii(letter)[1:-1]
    return spelt, error.start + 1


codecs.register_error("traceql", _spell)


def wants_colour(stream: TextIO) -> bool:
    obeys_codes = os.environ.get("TERM") != "dumb" and (os.name != "nt" or {"WT_SESSION", "TERM"} & os.environ.keys())
    return stream.isatty() and bool(obeys_codes) and not os.environ.get("NO_COLOR")


class Console:
    def __init__(self) -> None:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="traceql")
        self.is_terminal = sys.stdout.isatty()
        self.paint: Paint = coloured if wants_colour(sys.stdout) else plain
        self.pages = False  # whether what is taller than the terminal goes through a pager
        self._paint_aside: Paint = coloured if wants_colour(sys.stderr) else plain
        self._paged = 0
        self._lock = Lock()
        self._next_draw: float | None = None
        self._drawn = 0  # cells of the progress line

    @property
    def width(self) -> int:
        return max(shutil.get_terminal_size((100, 24)).columns, 20)

    def write(self, chunks: Iterable[Chunk]) -> None:
        for chunk in chunks:
            self.end_progress()
            if isinstance(chunk, bytes):
                sys.stdout.buffer.write(chunk)
            elif self.pages and chunk.count("\n") + 2 >= shutil.get_terminal_size().lines:
                self._page(chunk)
            else:
                print(chunk)
            sys.stdout.flush()

    def _page(self, text: str) -> None:
        import pydoc

        os.environ.setdefault("LESS", "FRX")  # show colour, and leave the last page on the screen
        began = time.perf_counter_ns()
        pydoc.pager(text.encode(sys.stdout.encoding, "traceql").decode(sys.stdout.encoding) + "\n")
        self._paged += time.perf_counter_ns() - began

    def clock(self) -> int:
        """Nanoseconds. It stands still while the user reads in the pager."""
        return time.perf_counter_ns() - self._paged

    def say(self, text: str) -> None:
        self._aside(self._paint_aside(printable_lines(text), "dim"))

    def cancelled(self) -> None:
        self.say("\n" * sys.stderr.isatty() + "cancelled")  # a terminal has just echoed ^C

    def note(self, text: str) -> None:
        self._labelled("note", printable(text))

    def error(self, error: object) -> None:
        self._labelled("error", printable_lines(str(error)))

    def _labelled(self, label: str, text: str) -> None:
        """A terminal gets sentences broken between words. Indented lines quote the query, and stay as they are."""
        lines = f"{label}: {text}".split("\n")
        if sys.stderr.isatty():
            lines = [part for line in lines for part in ([line] if line[:1] == " " else wrapped(line, self.width))]
        self._aside(self._paint_aside(f"{label}:", label) + "\n".join(lines).removeprefix(f"{label}:"))

    def _aside(self, line: str) -> None:
        self.end_progress()
        print(line, file=sys.stderr, flush=True)

    def progress(self, name: str, share: float) -> None:
        """Any thread may call it. A short load shows nothing."""
        with self._lock:
            now = time.monotonic()
            self._next_draw = self._next_draw or now + _PATIENCE
            if now >= self._next_draw and sys.stderr.isatty():
                self._next_draw, self._drawn, share = now + _REDRAW, self.width - 1, min(share, 1)
                line = (
                    f"reading {bar(share, 20):░<20} {share:4.0%} {shortened(printable(name), max(self._drawn - 34, 1))}"
                )
                print(f"\r{'':{self._drawn}}\r{shortened(line, self._drawn)}", end="", file=sys.stderr, flush=True)

    def end_progress(self) -> None:
        with self._lock:
            if self._drawn:
                print(f"\r{'':{self._drawn}}\r", end="", file=sys.stderr, flush=True)
            self._next_draw, self._drawn = None, 0
