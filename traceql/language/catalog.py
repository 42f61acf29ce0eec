"""The views, as their files in views/ declare them: the one source for name checks, `describe` and the reference.

A file starts with comments. The first paragraph says what a row is, and these lines may follow:

    -- @rows events            its rows are rows of that view, whose columns and defaults it takes
    -- @kept                   worked out once and kept. With @rows, the SQL gives `id` and the added columns alone
    -- @adjustable             a `let` of the same name takes its place in the views that use it
    -- @needs waits, kernels   features, or views with rows, without which it cannot answer; by default its own rows
    -- @key run                the column that orders and identifies its rows; by default `id`
    -- @everyday name, dur     what a query gives without `show`
    -- @quantity dur           what `top` ranks by
    -- @measures sum(dur)      what `by` gives after `count`
    -- @column NAME TYPE MEANING
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

from traceql.language.types import Type, declared


@dataclass(frozen=True)
class Field:
    name: str
    declared: str
    meaning: str

    @property
    def type(self) -> Type:
        return declared(self.declared)


@dataclass(frozen=True)
class View:
    name: str
    meaning: str
    sql: str
    fields: Mapping[str, Field]
    family: str  # the view whose rows these are; links and relations stay within a family
    added: tuple[str, ...] = ()  # the columns that its own file declares
    key: str = "id"
    everyday: tuple[str, ...] = ()
    quantity: str = ""
    measures: tuple[tuple[str, str], ...] = ()  # function and column
    needs: tuple[str, ...] = ()
    kept: bool = False
    adjustable: bool = False

    @property
    def columns(self) -> list[str]:
        """Those that SQL sees: `inputs` and `outputs` are rows of `tensors`, not values."""
        return [name for name, field in self.fields.items() if not field.declared.startswith("tensors")]


class _Catalog(Mapping[str, View]):
    """Reads a file when its view is first asked for."""

    def __init__(self) -> None:
        self._files = {file.name[:-4]: file for file in files("traceql.views").iterdir() if file.name.endswith(".sql")}

    def __getitem__(self, name: str) -> View:
        if name not in self._files:
            raise KeyError(name)
        return _read(name)

    def __contains__(self, name: object) -> bool:
        return name in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._files))

    def __len__(self) -> int:
        return len(self._files)


@cache
def _read(name: str) -> View:
    text = files("traceql.views").joinpath(f"{name}.sql").read_text("utf-8")
    header = re.match(r"(?:--.*\n)*", text)[0]  # type: ignore[index]
    prose, *lines = re.sub(r"(?m)^-- ?", "", header).split("\n@")
    notes = [(*" ".join(line.split()).split(" ", 1), "")[:2] for line in lines]
    options = {key: tuple(filter(None, value.split(", "))) for key, value in notes}
    fields = {field.name: field for field in (Field(*value.split(" ", 2)) for key, value in notes if key == "column")}
    base = _read(options["rows"][0]) if "rows" in options else View(name, "", "", {}, family=name)
    measures = [re.findall(r"\w+", measure) for measure in options.get("measures", ())]
    return replace(
        base,
        name=name,
        meaning=" ".join(prose.split("\n\n")[0].split()),
        sql=text[len(header) :].strip(),
        fields={**base.fields, **fields},
        added=tuple(fields),
        key=options.get("key", [base.key])[0],
        everyday=options.get("everyday", base.everyday),
        quantity=options.get("quantity", [base.quantity])[0],
        measures=tuple((function, column) for function, column in measures) or base.measures,
        needs=options.get("needs", (name,)),
        kept="kept" in options,
        adjustable="adjustable" in options,
    )


VIEWS: Mapping[str, View] = _Catalog()
