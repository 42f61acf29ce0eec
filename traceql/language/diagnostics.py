"""Errors that point at the user's own text."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from traceql.errors import ProgrammingError
from traceql.formatting import printable_lines

_WIDTH = 100  # of the quoted line


@dataclass(frozen=True)
class Span:
    """A stretch of a script. `file` is None for text that was typed."""

    script: str
    start: int
    end: int
    file: str | None = None

    @property
    def text(self) -> str:
        return " ".join(self.script[self.start : self.end].split())

    @property
    def line(self) -> int:
        return self.script.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.script.rfind("\n", 0, self.start)

    @property
    def place(self) -> str:
        return f"{self.file or 'query'}:{self.line}:{self.column}"

    def part(self, start: int, end: int) -> "Span":
        """A stretch of it, counted from its own start."""
        return Span(self.script, self.start + start, self.start + end, self.file)

    def underlined(self) -> str:
        """Its first line, with carets under it."""
        before = self.column - 1
        skipped = max(0, before - _WIDTH * 2 // 3)
        line = self.script[self.start - before :].split("\n", 1)[0].rstrip()[skipped : skipped + _WIDTH]
        line = "".join(character if character.isprintable() else " " for character in line)  # one column each
        carets = max(1, min(self.end - self.start, len(line) - before + skipped))
        return f"  {line}\n  {' ' * (before - skipped)}{'^' * carets}"


class QueryError(ProgrammingError):
    """A mistake in a statement: where it is, what is wrong, and what to type."""

    def __init__(self, span: Span, problem: str, hint: str | None = None) -> None:
        super().__init__(span, problem, hint)
        self.span, self.problem, self.hint = span, problem, hint

    def __str__(self) -> str:
        drawing = f"{self.span.place}: {printable_lines(self.problem)}\n{self.span.underlined()}"
        return f"{drawing}\n{printable_lines(self.hint)}" if self.hint else drawing


def closest(word: str, names: Iterable[str]) -> str | None:
    by_lower = {name.lower(): name for name in names}
    matches = get_close_matches(word.lower(), by_lower, n=1, cutoff=0.7)
    return by_lower[matches[0]] if matches else None


def suggest(word: str, names: Iterable[str], what: str) -> str:
    """The nearest valid name, or all of them where none is near."""
    names = list(names)
    return f"Did you mean `{match}`?" if (match := closest(word, names)) else f"The {what} are: {', '.join(names)}."
