"""One screen on what was loaded, where the time went, and what is worth acting on.

Its sentences come from queries: those in views/summary/, which have the form of rules, and the `findings` view.
"""

from collections.abc import Sequence
from importlib.resources import files
from textwrap import wrap
from typing import Any

from traceql.engine.database import Database
from traceql.findings import Finding, apply_rules, read_rules
from traceql.formatting import counted, format_value
from traceql.result import python_rows

SCREEN_LINES = 40
_RUNS_LISTED = 6
_MARGIN = 11


def summary_lines(database: Database, width: int) -> list[str]:
    """Lines of at most `width` characters, unless one word of a query is longer. A log's text is left as it is."""
    if not database.runs:
        return ["No log is loaded."]
    width = max(width, 40)
    lines = _overview(database, width)
    found = [Finding(*row) for row in _rows(database, "findings sort cost desc show run, rule, message, cost, query")]
    if not found:
        return [*lines, "", "No findings: no rule that these logs can answer found anything."]
    return [*lines, "", *_findings(found, len(database.runs) > 1, width, SCREEN_LINES - len(lines) - 1)]


def _rows(database: Database, text: str) -> list[tuple[Any, ...]]:
    """The user's `let` names are not in force."""
    [query] = database.parse(text)
    return python_rows(database.query(query, {}).table())  # type: ignore[arg-type]


def _overview(database: Database, width: int) -> list[str]:
    """A line for each run, as far as they fit, and more about the first and the last."""
    runs = _rows(database, "runs with size = (events show count) show run, label, format, ranks, size, dur, truncated")
    described = {runs[0][0], runs[-1][0]}
    rules = read_rules(files("traceql.views") / "summary")
    facts = apply_rules(database, rules)
    lines = []
    for place, (run, label, format, ranks, size, dur, truncated) in enumerate(runs):
        if _RUNS_LISTED - 1 <= place < len(runs) - 1:
            lines += [f"… {counted(len(runs) - _RUNS_LISTED, 'more run')}"] * (place == _RUNS_LISTED - 1)
            continue
        about = [format, *[counted(ranks, "rank")] * (ranks > 1), counted(size, "event")]
        about += ["no clock" if dur is None else format_value(dur, "duration"), *["cut off"] * truncated]
        lines += wrap(f"Run {run}: {label} ({', '.join(about)})", width, subsequent_indent="  ", max_lines=2)
        for rule in rules if run in described else ():
            if said := [fact.message for fact in facts if (fact.run, fact.rule) == (run, rule.name)]:
                lines += _paragraph(f"  {rule.tag('heading')}", ", ".join(said), width, max_lines=2)
    return lines


def _findings(found: Sequence[Finding], several_runs: bool, width: int, room: int) -> list[str]:
    """Costliest first. If not all fit, each rule gets a place before any gets a second."""
    entries = [_entry(finding, several_runs, width) for finding in found]
    firsts = {finding.rule: place for place, finding in reversed(list(enumerate(found)))}.values()
    # A crash or a NaN has no cost, but must not be what is left out.
    turns = sorted(range(len(found)), key=lambda place: (place not in firsts, found[place].cost is not None))
    room -= 1 + (sum(map(len, entries)) >= room)
    shown: list[int] = []
    for place in turns:
        if len(entries[place]) <= room or not shown:
            shown.append(place)
            room -= len(entries[place])
    lines = ["Findings, costliest first:", *(line for place in sorted(shown) for line in entries[place])]
    left_out = len(found) - len(shown)
    return lines + [f"… {left_out:,} more; the query `findings` lists all"] * (left_out > 0)


def _entry(finding: Finding, several_runs: bool, width: int) -> list[str]:
    cost = "-" if finding.cost is None else format_value(finding.cost, "duration")
    message = f"Run {finding.run}: " * several_runs + finding.message
    # A line break is a space in TraceQL, so a wrapped query can still be pasted.
    query = _paragraph("", finding.query or "", width, break_long_words=False)
    return _paragraph(f"{cost:>{_MARGIN - 2}}", message, width, max_lines=4) + query


def _paragraph(heading: str, text: str, width: int, **options: Any) -> list[str]:
    indents: dict[str, Any] = {"initial_indent": heading.ljust(_MARGIN), "subsequent_indent": " " * _MARGIN}
    return wrap(text, width, break_on_hyphens=False, placeholder=" …", **indents, **options)
