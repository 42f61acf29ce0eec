"""Measuring, cutting and colouring text for a terminal, where a character takes up to two cells."""

from collections.abc import Callable
from itertools import accumulate, takewhile
from typing import TypeAlias

Paint: TypeAlias = Callable[[str, str], str]  # takes text and the name of a style

_CODES = {"bold": "1", "dim": "2", "error": "1;31", "note": "33", "accent": "36"}
_EIGHTHS = " ▏▎▍▌▋▊▉"


def plain(text: str, style: str) -> str:
    return text


def coloured(text: str, style: str) -> str:
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if style and text else text


def width_of(text: str) -> int:
    if text.isascii() or all(letter < "\u0300" or letter == "…" or "─" <= letter <= "▟" for letter in text):
        return len(text)
    from wcwidth import wcswidth

    return max(wcswidth(text), 0)


def shortened(text: str, width: int) -> str:
    """Cut from the middle, because long names often differ only near their end."""
    if width_of(text) <= width:
        return text
    tail = _start_of(text[::-1], (width - 1) // 3)[::-1]
    return f"{_start_of(text, width - 1 - width_of(tail))}…{tail}"


def _start_of(text: str, width: int) -> str:
    return text[: sum(1 for _ in takewhile(lambda used: used <= width, accumulate(map(width_of, text))))]


def wrapped(text: str, width: int) -> list[str]:
    """Lines of at most `width` cells, broken at a space where there is one."""
    if width_of(text) <= width:
        return [text]
    lines, start = [], 0
    while start < len(text):
        line = _start_of(text[start : start + width], width) or text[start]
        if start + len(line) < len(text) and text[start + len(line)] != " " and " " in line.strip():
            line = line[: line.rindex(" ")]
        lines.append(line)
        start += len(line) + text.startswith(" ", start + len(line))
    return lines


def padded(text: str, width: int, right: bool = False) -> str:
    space = " " * (width - width_of(text))
    return space + text if right else text + space


def bar(share: float, width: int) -> str:
    """Anything above zero shows."""
    whole, part = divmod(max(round(share * width * 8), share > 0), 8)
    return "█" * whole + _EIGHTHS[part].strip()
