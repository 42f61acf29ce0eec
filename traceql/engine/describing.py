"""`describe`: the catalog as rows."""

import pyarrow as pa

from traceql.language.catalog import VIEWS, Field
from traceql.language.diagnostics import QueryError, suggest
from traceql.language.syntax import Name


def all_views() -> pa.Table:
    return pa.table({"view": list(VIEWS), "meaning": [view.meaning for view in VIEWS.values()]})


def one_view(name: Name) -> pa.Table:
    if name.name not in VIEWS:
        raise QueryError(name.span, f"there is no view `{name.span.text}`", suggest(name.name, VIEWS, "views"))
    return pa.Table.from_pylist([described(field) for field in VIEWS[name.name].fields.values()])


def described(field: Field) -> dict[str, str | None]:
    kind = field.type
    word = {"link": f"link to {kind.target}", "tensors": "list of tensors"}.get(kind.base, field.declared.split("(")[0])
    unit = {"duration": "ns", "clock": "ns", "size": "bytes"}.get(word)
    choices = f" One of: {', '.join(kind.choices)}." if kind.choices else ""
    return {"column": field.name, "type": word, "unit": unit, "meaning": field.meaning + choices}
