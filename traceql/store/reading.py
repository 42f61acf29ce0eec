"""A store's recordings. Opening reads the manifests alone; a column is read when a query needs it."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from traceql.model.columns import Column, coded, ints, nulls, whole
from traceql.model.recording import Recording
from traceql.model.schema import EVENTS, TABLES, TEXT, Feature, Kind, Status
from traceql.readers.parallel import in_order
from traceql.store.layout import FREE_TEXT, SCHEMAS, RecordingEntry, damaged, read_manifests

_CODED = {"kind": Kind, "status": Status}


def open_store(store: Path) -> tuple[list[Recording], dict[str, str]]:
    """The recordings in the order of their import, and the files that the imports passed over."""
    recordings: list[Recording] = []
    passed_over: dict[str, str] = {}
    try:
        for folder, manifest in read_manifests(store).items():
            passed_over |= manifest["passed_over"]
            for log in manifest["logs"]:
                if not re.fullmatch("[0-9a-f]+", log["digest"]):  # it must not lead out of the store
                    raise ValueError(log["digest"])
                files = {table: _File(store, folder / log["digest"] / f"{table}.parquet") for table in SCHEMAS}
                recordings += [_StoredRecording(log["file"], entry, files) for entry in log["recordings"]]
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(store, f"a manifest is not as it was written ({error!r})") from None
    return recordings, passed_over


class _File:
    def __init__(self, store: Path, path: Path) -> None:
        self._store, self._path = store.absolute(), path.absolute()

    @cached_property
    def _footer(self) -> pq.FileMetaData:
        return pq.read_metadata(self._path)

    def read(self, columns: Sequence[str], group: int) -> pa.Table:
        """It is opened each time: a job has more files than a process may keep open."""
        worded = [
            field.name
            for field in SCHEMAS[self._path.stem]
            if field.type == pa.string() and field.name not in FREE_TEXT
        ]
        try:
            with pq.ParquetFile(
                self._path, metadata=self._footer, read_dictionary=worded, page_checksum_verification=True
            ) as file:
                return file.read_row_group(group, columns, use_threads=False)
        except (OSError, pa.ArrowException) as error:
            raise damaged(self._store, f"cannot read {self._path.relative_to(self._store)}: {error}") from None


class _StoredRecording(Recording):
    def __init__(self, file: str, entry: RecordingEntry, files: dict[str, _File]) -> None:
        super().__init__(
            entry["format"],
            {"extent": entry["extent"] and tuple(entry["extent"])},
            rank=entry["rank"],
            truncated=entry["truncated"],
            features=map(Feature, entry["features"]),
            tally=entry["tally"],
            size=entry["tables"]["events"]["rows"],
        )
        self.file, self._files, self._stretches = file, files, entry["tables"]
        self._stored = {name for name in entry["has"] if name not in TABLES}
        for name in [*entry["has"], "_tensors"]:
            self.defer([name], partial(self._read_whole, name))

    def rows_on_disk(self, table: str) -> int:
        return self._stretches[table.lstrip("_")]["rows"]

    def pieces(self, table: str, names: Sequence[str]) -> Iterator[pa.Table]:
        if table == "_tensors":
            yield from self._groups("tensors", names)
        elif table == "events" and (stored := [name for name in names if name in self._stored]):
            others = {name: self[name] for name in names if name not in stored and self.has(name)}
            row = 0
            for piece in self._groups(table, stored):
                columns = dict(zip(stored, piece.columns, strict=True))
                columns |= {name: column[row : row + len(piece)] for name, column in others.items()}
                row += len(piece)
                yield pa.table(
                    {
                        name: columns[name] if name in columns else nulls(len(piece), EVENTS.field(name).type)
                        for name in names
                    }
                )
        else:
            yield from super().pieces(table, names)

    def _read_whole(self, name: str, _: Recording) -> dict[str, Column]:
        if name == "_tensors" or name in TABLES:
            return {
                name: pa.concat_tables(self._groups(name.lstrip("_"), (TABLES.get(name) or SCHEMAS["tensors"]).names))
            }
        return {name: pa.concat_tables(self._groups("events", [name]))[name]}

    def _groups(self, table: str, names: Sequence[str]) -> Iterator[pa.Table]:
        """At least one piece, each with the model's types."""
        stretch = self._stretches[table]
        groups = range(stretch["first_group"], stretch["first_group"] + stretch["groups"])

        def modelled(piece: pa.Table) -> pa.Table:
            return pa.table({name: _as_modelled(table, name, piece[name]) for name in names})

        if not groups:
            return iter([modelled(SCHEMAS[table].empty_table())])
        return in_order(lambda group: modelled(self._files[table].read(names, group)), groups)


def _as_modelled(table: str, name: str, column: Column) -> Column:
    kind = SCHEMAS[table].field(name).type
    if kind != pa.string() or name in FREE_TEXT:
        return column.cast(kind)  # Parquet has its own name for the items of a list
    words = whole(column.cast(TEXT))
    if table != "events" or name not in _CODED:
        return words
    codes = np.array([_CODED[name][word.upper()] for word in words.dictionary.to_pylist()], np.int8)
    return coded(codes.take(ints(words)), _CODED[name])
