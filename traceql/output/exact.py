"""CSV, JSON and Parquet: every row, in nanoseconds and bytes, a batch at a time."""

import io
import json
import re
from collections.abc import Iterator, Sequence

import duckdb
import numpy as np
import pyarrow as pa

from traceql.errors import NotSupportedError
from traceql.formatting import CONTROLS, printable
from traceql.output.cells import is_numeric
from traceql.result import Result, unit_of

_CONTROL = re.compile(f"[{CONTROLS}]")
_FORMULA = r"^\s*[=+\-@]|^\t"
_NUMBER = r"^[+-]?\d+(\.\d+)?$"
_STRING_OR_NAN = r'"((?:[^"\\]|\\.)*)"|(-?Infinity|NaN)'


def csv_rows(result: Result, schema: pa.Schema) -> Iterator[bytes]:
    header = ", ',', ".join(_csv_text(f"${place + 1}") for place in range(len(schema)))
    cells = [_csv_cell(f"c{place}", field) for place, field in enumerate(schema)]
    if len(cells) == 1:  # readers skip a blank line, and would lose the row
        cells = [f"""coalesce({cells[0]}, '""')"""]
    with connect() as connection:
        [(names,)] = connection.execute(f"select concat({header}, chr(10))", schema.names).fetchall()
        yield _csv_safe(names)
        yield from map(_csv_safe, _lines(connection, result, ", ',', ".join(cells) + ", chr(10)"))


def json_rows(result: Result, schema: pa.Schema) -> Iterator[bytes]:
    """An array of objects, one to a line."""
    keys = [f"{', ' if place else ''}{json.dumps(name)}: " for place, name in enumerate(schema.names)]
    members = [
        f"${place + 1}, coalesce({_json_value(f'c{place}', field)}, 'null')" for place, field in enumerate(schema)
    ]
    empty = True
    with connect() as connection:
        for lines in _lines(connection, result, f"',', chr(10), '{{', {', '.join(members)}, '}}'", keys):
            yield json_safe("[" + lines[1:] if empty else lines)
            empty = False
    yield b"[]\n" if empty else b"\n]\n"


def parquet_rows(result: Result, schema: pa.Schema) -> Iterator[bytes]:
    import pyarrow.parquet as parquet

    sink = io.BytesIO()
    try:
        writer = parquet.ParquetWriter(sink, schema, compression="zstd")
    except pa.ArrowNotImplementedError as error:
        raise NotSupportedError(f"Parquet cannot hold one of these columns; cast it. {error}") from None
    with writer:
        for batch in result:
            writer.write_batch(batch)
            yield sink.getvalue()
            sink.seek(0)
            sink.truncate()
    yield sink.getvalue()


def json_safe(text: str) -> bytes:
    """JSON lets some control codes stand as they are, and terminals obey them."""
    return (text if text.isascii() and "\x7f" not in text else _CONTROL.sub(_json_escape, text)).encode()


def valid_json(text: str) -> str:
    """SQL for JSON text with its NaN and Infinity in quotes: JSON has no such numbers, and null would say less."""
    quoted = f"""regexp_replace({text}, '{_STRING_OR_NAN}', '"\\1\\2"', 'g')"""
    return f"if(contains({text}, 'NaN') or contains({text}, 'Infinity'), {quoted}, {text})"


def compact_json(column: str) -> str:
    """SQL for JSON text on one line."""
    return f"coalesce(try(json({column})), to_json({column}))::varchar"


def joined(texts: pa.Array) -> str:
    """A column of text as one string, straight from its buffer."""
    texts = texts.cast(pa.large_string())
    _, offsets, data = texts.buffers()
    start, end = np.frombuffer(offsets, np.int64)[[texts.offset, texts.offset + len(texts)]]
    return str(memoryview(data)[start:end], "utf-8")


def connect() -> duckdb.DuckDBPyConnection:
    """Not the instance that runs queries, which may be in the middle of one."""
    return duckdb.connect(config={"enable_external_access": False})


def _lines(
    connection: duckdb.DuckDBPyConnection, batches: Result, parts: str, values: Sequence[str] = ()
) -> Iterator[str]:
    for batch in filter(len, batches):
        connection.register("batch", pa.table(batch.columns, [f"c{place}" for place in range(batch.num_columns)]))
        lines = connection.sql(f"select concat({parts}) from batch", params=list(values) or None).to_arrow_table()
        yield from map(joined, lines[0].chunks)


def _json_escape(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"


def _json_value(column: str, field: pa.Field) -> str:
    if unit_of(field) == "json":
        return valid_json(compact_json(column))
    if pa.types.is_integer(field.type):
        return f"{column}::varchar"
    text = f"to_json({column})::varchar"
    return valid_json(text) if pa.types.is_floating(field.type) or pa.types.is_nested(field.type) else text


def _csv_cell(column: str, field: pa.Field) -> str:
    if is_numeric(field.type):
        return f"{column}::varchar"
    if unit_of(field) == "json":
        text = compact_json(column)
        return _csv_text(f"if(starts_with({column}, '\"'), {text} ->> '$', {text})")
    return _csv_text(f"to_json({column})::varchar" if pa.types.is_nested(field.type) else f"{column}::varchar")


def _csv_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running it. Some split at semicolons or tabs, so those are quoted too."""
    inert = f"if(regexp_matches({text}, '{_FORMULA}') and not regexp_matches({text}, '{_NUMBER}'), '''', '') || {text}"
    quoted = f"""'"' || replace({inert}, '"', '""') || '"'"""
    return f"""if({text} = '' or regexp_matches({text}, '[",;\\t\\n]'), {quoted}, {inert})"""


def _csv_safe(text: str) -> bytes:
    return _CONTROL.sub(lambda found: printable(found[0]), text).encode()
