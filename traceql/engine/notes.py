"""What an answer rests on that the logs do not record. An empty table must never pass for "all is well"."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import pyarrow.compute as pc

from traceql.engine.dataset import Dataset
from traceql.engine.runs import Run
from traceql.language.catalog import VIEWS
from traceql.language.diagnostics import closest
from traceql.language.paths import json_path
from traceql.language.plan import ArgPath, Lean
from traceql.model.schema import Feature

_ALWAYS_ANSWERED = {"", "id", "run", "name", "short_name", "kind", "status", "prev", "next"}
_FEATURES = {
    Feature.WAITS: "waits between streams",
    Feature.BUFFERS: "the buffers that ops read and write",
    Feature.COMPILES: "compilation",
}
_KEY_SAMPLE = 20_000  # events, each of another name


def unrecorded(dataset: Dataset, leans: Sequence[Lean]) -> list[str]:
    """One sentence for each thing that some run does not record."""
    columns: dict[str, set[str]] = defaultdict(set)
    for lean in leans:
        columns[lean.view] |= {_column(dataset, lean)} - _ALWAYS_ANSWERED
    lacking: dict[str, dict[int, Run]] = defaultdict(dict)
    for lean in leans:
        have = dataset.counts(lean.view, columns[lean.view])
        for run in dataset.runs:
            if run.number in lean.pins.get("run", [run.number]):
                for thing in _lacks(dataset, lean, run, have):
                    lacking[thing][run.number] = run
    if leans and not dataset.runs:
        return ['no log is loaded; `load "path"` reads one']
    return [f"{_subject(list(runs.values()))} not record {thing}" for thing, runs in lacking.items()]


def _column(dataset: Dataset, lean: Lean) -> str:
    return dataset.arg_column(lean.path) if lean.path else lean.column


def _lacks(dataset: Dataset, lean: Lean, run: Run, have: dict[str, set[int]]) -> Iterator[str]:
    view, column = VIEWS[lean.view], _column(dataset, lean)
    if lean.view == "deps" and "signal" in lean.pins.get("kind", ["signal"]) and not _has(run, Feature.WAITS):
        if lean.pins.get("kind") == {"signal"} or run.number in _runs_with_several_streams(dataset):
            yield f"{_FEATURES[Feature.WAITS]}, so `signal` dependencies are unknown"
    elif run.number not in have["run"]:
        for need in view.needs:
            if need in list(_FEATURES):
                yield from [] if _has(run, Feature(need)) else [_FEATURES[Feature(need)]]
            elif run.number not in dataset.counts(need, ())["run"]:
                yield f"any {need}" if need == view.name else f"any {need}, which `{view.name}` needs"
    if run.number not in have["run"] or column in _ALWAYS_ANSWERED or not view.needs:
        return
    if run.number not in have[column]:
        what = _spelt(lean.path) if lean.path else column
        yield f"`{what}` for {view.name}{_near_key(dataset, lean) if lean.path else ''}"
    elif lean.view == "tensors" and column in ("has_nan", "has_inf", "values") and _has(run, Feature.SAMPLES):
        yield f"a tensor's values beyond the first few, so `{column}` can miss some"


def _has(run: Run, feature: Feature) -> bool:
    return all(feature in recording.features for recording in run.recordings)


def _runs_with_several_streams(dataset: Dataset) -> set[int]:
    query = """
        select run from events where kind in ('kernel', 'copy', 'op')
        group by run, rank having count(distinct stream) > 1
    """
    return dataset.remember(query, lambda: set(dataset.table(query)["run"].to_pylist()))


def _subject(runs: Sequence[Run]) -> str:
    if len(runs) == 1:
        return f"run {runs[0].number} ({runs[0].format}) does"
    numbers = [str(run.number) for run in runs[:8]] + [f"{len(runs) - 8} more"] * (len(runs) > 8)
    return f"runs {', '.join(numbers[:-1])} and {numbers[-1]} do"


def _spelt(path: ArgPath) -> str:
    return "args" + "".join(
        f".{key}" if str(key).isidentifier() else f'["{key}"]' if isinstance(key, str) else f"[{key}]" for key in path
    )


def _near_key(dataset: Dataset, lean: Lean) -> str:
    *parent, key = lean.path
    near = closest(key, arg_keys(dataset, lean.view, tuple(parent))) if isinstance(key, str) else None
    return f"; did you mean `{_spelt((*parent, near))}`?" if near and near != key else ""


def arg_keys(dataset: Dataset, view: str, path: ArgPath = ()) -> list[str]:
    """The keys under a part of `args`, as a sample of the view's rows has them."""
    sample = f"select distinct on (name) args from {view} where args is not null limit {_KEY_SAMPLE}"
    query = f"select distinct unnest(json_keys(args, $1)) as key from ({sample}) order by key"
    return dataset.remember((query, path), lambda: dataset.table(query, [json_path(path)])["key"].to_pylist())


def loading_notes(runs: Sequence[Run], passed_over: dict[str, str]) -> list[str]:
    """What was not loaded as it stood."""
    notes = []
    severities = [recording["problems"]["severity"] for run in runs for recording in run.recordings]
    if count := sum(map(len, severities)):
        lost = sum(
            pc.sum(pc.equal(column.cast("string"), "error")).as_py() or 0 for column in severities if len(column)
        )
        amount = f"{count:,} problem{'s' * (count > 1)} while loading" + f", {lost:,} with data lost" * (lost > 0)
        notes.append(f"{amount}; see the `problems` view")
    if names := list(passed_over):
        more = f" and {len(names) - 10:,} more, which `problems` lists" * (len(names) > 10)
        notes.append(f"passed over, as not logs: {', '.join(names[:10])}{more}")
    return notes
