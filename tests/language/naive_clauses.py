"""What each clause means, over lists of dicts. Written from the language reference, and not from the compiler."""

import re
from dataclasses import dataclass, field, replace

from tests.language import naive_expressions as e
from tests.language.random_logs import Row


@dataclass
class Query:
    text: str
    rows: list
    view: str
    views: dict
    ranking: str | None
    columns: list = field(default_factory=list)  # empty while the rows keep their identity
    compared: tuple[str, ...] = ()
    across: bool = False

    def then(self, clause, **changes):
        return replace(self, text=f"{self.text} | {clause}", **changes)

    @property
    def runs(self):
        return sorted({event["run"] for event in self.views["events"]})


def source(view, views):
    return Query(view, views[view], view, views, "bytes" if view == "tensors" else "dur")


def ordered(rows, value, descending=False):
    """A stable sort, with NaN after the numbers and NULL last in either direction."""
    plain = [row for row in rows if value(row) is not None and not e.is_nan(value(row))]
    nans, nulls = [row for row in rows if e.is_nan(value(row))], [row for row in rows if value(row) is None]
    return sorted(plain, key=value, reverse=descending) + nans + nulls


def groups(rows, keys):
    found = {}
    for row in rows:
        found.setdefault(repr([_plain(key.of(row)) for key in keys]), []).append(row)
    return list(found.values())


def _plain(value):
    return float(value) + 0.0 if e.is_number(value) else value


def where(query, condition):
    rows = [row for row in query.rows if condition.of(row) is True]
    return query.then(f"where {condition.text}", rows=rows, compared=query.compared + condition.compared)


def with_column(query, name, part):
    for row, value in [(row, part.of(row)) for row in query.rows]:
        row[name] = value
    return query.then(f"with {name} = {part.text}", columns=query.columns and [*query.columns, name])


def sort(query, keys):
    rows = query.rows
    for key, descending in reversed(keys):
        rows = ordered(rows, key.of, descending)
    return query.then("sort " + ", ".join(key.text + " desc" * descending for key, descending in keys), rows=rows)


def limit(query, count):
    return query.then(f"limit {count}", rows=query.rows[:count])


def top(query, count, quantity=None, per=()):
    rows = ordered(query.rows, (quantity or e.path(query.ranking)).of, descending=True)
    text = f"top {count}" + (f" by {quantity.text}" if quantity else "")
    if not per:
        return query.then(text, rows=rows[:count])
    keys = _with_implied_keys(query, per)
    rows = [row for group in groups(rows, keys) for row in group[:count]]
    for key in reversed(keys):
        rows = ordered(rows, key.of)
    return query.then(f"{text} per {', '.join(key.text for key in per)}", rows=rows)


def across_runs(query):
    return query.then("across runs", across=True)


def _named(parts, prefix):
    return {part.name or f"{prefix}{place}": part for place, part in enumerate(parts)}


def _spelt(named):
    return ", ".join(part.text if part.name else f"{part.text} as {name}" for name, part in named.items())


def show(query, parts):
    named = _named(parts, "c")
    rows = [Row(**{name: part.of(row) for name, part in named.items()}) for row in query.rows]
    return query.then(f"show {_spelt(named)}", rows=rows, columns=list(named))


def _with_implied_keys(query, keys, by_run=True):
    names = [key.name for key in keys]
    has_ranks = any(event["rank"] for event in query.views["events"])
    within_a_rank = any(re.fullmatch(r"[\w.\[\]]*\b(stream|device)", key.text) for key in keys)
    rank = has_ranks and "rank" not in names and within_a_rank
    run = by_run and len(query.runs) > 1 and not query.across
    return [e.path("run")] * run + [e.path("rank")] * bool(rank) + [k for k in keys if not (run and k.name == "run")]


def _default_measures(query):
    def recorded(column):
        rows = query.views[query.view]
        return not rows or any(row[column] is not None for row in rows)

    own = [("sum", "dur"), ("avg", "dur"), ("max", "dur")]
    own += [("sum", "self"), ("sum", "self_device_time")] * (query.view == "ops")
    own = [("sum", "bytes"), ("max", "bytes")] if query.view == "tensors" else own
    measured = {column for _, column in own}
    own += [(word, column) for column in query.compared if column not in measured for word in ("sum", "max")]
    measures = [e.summary(word, e.path(column), True) for word, column in dict.fromkeys(own) if recorded(column)]
    return [e.count(), *measures]


def _grouped(query, keys, measures):
    found = groups(query.rows, keys.values())
    rows = []
    for group in found:
        everything = [row for row in query.rows if query.across or row["run"] == group[0]["run"]]
        values = {name: measure.of(group, everything) for name, measure in measures.items()}
        rows.append(Row(**{name: key.of(group[0]) for name, key in keys.items()}, **values))
    return rows


def _measures(query, shown):
    measures = _named(shown or _default_measures(query), "m")
    quantity = f"sum_{query.ranking}"
    return measures, next(iter(measures)) if shown else quantity if quantity in measures else "count"


def _clause(keys, shown):
    return " ".join([f"by {_spelt(keys)}"] * bool(keys) + [f"show {_spelt(_named(shown, 'm'))}"] * bool(shown))


def by(query, keys, shown, numeric):
    """`numeric` says whether all the keys are numbers."""
    own = _named(keys, "k")
    every = {key.name or next(n for n in own if own[n] is key): key for key in _with_implied_keys(query, keys)}
    measures, ranking = _measures(query, shown)
    rows = _grouped(query, every, measures)
    if not every and not rows:
        rows = [Row(**{name: measure.of([], []) for name, measure in measures.items()})]
    for name in reversed(every) if numeric else ():
        rows = ordered(rows, e.path(name).of)
    if not numeric:
        rows = ordered(rows, e.path(ranking).of, descending=True)
    if "run" in every:
        rows = ordered(rows, e.path("run").of)
    return query.then(_clause(own, shown), rows=rows, columns=[*every, *measures], ranking=ranking)


def compare(query, keys, shown, first, second):
    own = _named(keys, "k")
    implied = _with_implied_keys(query, keys, by_run=False)
    every = {key.name or next(n for n in own if own[n] is key): key for key in implied}
    measures, ranking = _measures(query, shown)
    others = {"count": e.count()} | {name: measure for name, measure in measures.items() if name != ranking}
    rows = []
    for group in groups([row for row in query.rows if row["run"] in (first, second)], every.values()):
        row = Row(**{name: key.of(group[0]) for name, key in every.items()})
        for side, run in (("before", first), ("after", second)):
            members, everything = ([r for r in rows if r["run"] == run] for rows in (group, query.rows))
            for name, measure in {side: measures[ranking], **{f"{n}_{side}": m for n, m in others.items()}}.items():
                row[name] = measure.of(members, everything) if members else 0 if measure.zero_when_absent else None
        if row["before"] is not None and row["after"] is not None:
            row.update(
                delta=row["after"] - row["before"], ratio=row["after"] / row["before"] if row["before"] else None
            )
        rows.append(row)
    rows = ordered(rows, lambda row: row["delta"] and abs(row["delta"]), descending=True)
    sides = [f"{name}_{side}" for name in others for side in ("before", "after")]
    columns = [*every, "before", "after", "delta", "ratio", *sides]
    return query.then(f"{_clause(own, shown)} compare run {first} to {second}", rows=rows, columns=columns)
