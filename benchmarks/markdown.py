"""Tables and the figures in them. A figure that could not be measured, for want of a peer, is a dash."""

from collections.abc import Iterable, Sequence

from benchmarks.measuring import Measured

ABSENT = "-"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ABSENT
    return f"{_figure(seconds * 1000)} ms" if seconds < 1 else f"{_figure(seconds)} s"


def size(count: float) -> str:
    return f"{_figure(count / 1e6)} MB" if count < 1e9 else f"{_figure(count / 1e9)} GB"


def cost(measured: Measured | None) -> str:
    return f"{duration(measured.seconds)}, {size(measured.memory)}" if measured else ABSENT


def ratio(ours: float, theirs: float | None, at_most: float | None = None) -> str:
    """With a target, also whether it is met."""
    if theirs is None:
        return ABSENT
    share = ours / theirs
    return _figure(share) if at_most is None else judged(_figure(share), share <= at_most)


def within(seconds: float, limit: float) -> str:
    return judged(duration(seconds), seconds < limit)


def judged(figure: str, met: bool) -> str:
    return f"{figure} {'met' if met else '**missed**'}"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"
