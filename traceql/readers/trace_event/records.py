"""Every record of a file, whatever its phase: the fields that all have as columns, and the rest on demand."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from traceql.model.columns import Column, Ints, Mask
from traceql.readers.parallel import in_order
from traceql.readers.trace_event.forms import LABELS, TIMES, Form, fold
from traceql.readers.trace_event.pieces import Details, Piece
from traceql.readers.trace_event.values import Labels, cut, distinct, integers

Result = TypeVar("Result")


class Batch(NamedTuple):
    """Some records of one piece, in file order."""

    rows: Ints
    text: pa.Buffer
    starts: Ints
    codes: Ints
    forms: list[Form]

    def cut(self, span: Callable[[Form], tuple[int, int]]) -> Column:
        """From each record, the text between the offsets that `span` gives for its form."""
        start, end = np.array([span(form) for form in self.forms], np.int32).reshape(-1, 2).T
        return cut(self.text, self.starts + start[self.codes], (end - start)[self.codes])


def _finder(keys: tuple[str, ...]) -> Callable[[Form], tuple[int, int]]:
    """Where the value of the first of `keys` is. They are keys of `args`, or of the record itself after a slash."""
    folded = [(key.startswith("/"), fold(key.removeprefix("/"))) for key in keys]

    def span(form: Form) -> tuple[int, int]:
        for top, key in folded:
            if found := (form.top if top else form.args).get(key):
                return found
        return 0, 0

    return span


class Records:
    """Methods take `rows` in ascending order, and go through the details piece by piece."""

    def __init__(self, pieces: list[Piece]) -> None:
        self._details = [piece.details for piece in pieces]
        self._bounds = np.cumsum([0, *(len(details.codes) for details in self._details)])
        self.phase, self.ts, self.dur = (
            np.concatenate([piece.columns.pop(key) for piece in pieces]) for key in ("ph", *TIMES)
        )
        self.name, self.cat, self.pid, self.tid = (
            Labels.from_json(piece.columns.pop(key) for piece in pieces) for key in LABELS
        )

    def of_phase(self, letters: str, rows: Ints | slice = slice(None)) -> Mask:
        wanted = np.zeros(256, np.bool_)
        wanted[list(letters.encode())] = True
        return wanted.take(self.phase[rows])

    def map(self, work: Callable[[Batch], Result], rows: Ints) -> Iterator[Result]:
        splits = np.searchsorted(rows, self._bounds)

        def one(index: int) -> Result:
            return work(_batch(self._details[index], rows[splits[index] : splits[index + 1]], self._bounds[index]))

        return in_order(one, np.flatnonzero(np.diff(splits)).tolist())

    def json(self, rows: Ints, *keys: str) -> Column:
        """The value as the file has it."""
        span = _finder(keys)
        return pa.chunked_array(list(self.map(lambda batch: batch.cut(span), rows)), pa.string())

    def labels(self, rows: Ints, *keys: str) -> Labels:
        span = _finder(keys)
        return Labels.from_json(self.map(lambda batch: batch.cut(span).dictionary_encode(), rows))

    def integers(self, rows: Ints, *keys: str) -> Ints:
        return integers(self.json(rows, *keys))

    def having(self, rows: Ints, *keys: str) -> Mask:
        span = _finder(keys)
        found = self.map(lambda batch: np.array([span(form)[1] > 0 for form in batch.forms])[batch.codes], rows)
        return np.concatenate([np.zeros(0, np.bool_), *found])

    def identities(self, rows: Ints) -> Ints:
        """A code for each record's category and id. `id2.local` confines an id to its process."""
        ids = self.labels(rows, "/id", "/id2")
        local = ids.matching(r'^\{\s*"local"')
        if (wrapped := ids.matching(r"^\{")).any():
            ids = ids.where(~wrapped, ids.extract(r':\s*"?(?P<id>[^"}\s]*)'))
        return distinct(self.cat.codes[rows], ids.codes, np.where(local, self.pid.codes[rows], -1))[0]

    def entries(self, rows: Ints) -> tuple[Ints, Labels, Labels]:
        """The row, key and value of each member of `args`, in file order."""

        def one(batch: Batch) -> tuple[Ints, Column, Column]:
            by_form = [form.entries() for form in batch.forms]
            counts = np.array([len(entries) for entries in by_form])
            each = [member for entries in by_form for _, member in entries]
            owners, picks = repeated(counts, batch.codes)
            key, key_end, value, end = np.array(each, np.int32).reshape(-1, 4)[picks].T + batch.starts[owners]
            keys, values = cut(batch.text, key, key_end - key), cut(batch.text, value, end - value)
            return batch.rows[owners], keys.dictionary_encode(), values.dictionary_encode()

        found = list(self.map(one, rows))
        owners = np.concatenate([rows[:0], *(part[0] for part in found)])
        return owners, Labels.from_json(part[1] for part in found), Labels.from_json(part[2] for part in found)


def _batch(details: Details, rows: Ints, first: int) -> Batch:
    _, offsets, text = details.text.buffers()
    codes = details.codes[rows - first]
    used = np.bincount(codes) > 0
    forms = [details.forms[code] for code in np.flatnonzero(used).tolist()]
    return Batch(rows, text, np.frombuffer(offsets, np.int32)[rows - first], (np.cumsum(used) - 1)[codes], forms)


def repeated(counts: Ints, codes: Ints) -> tuple[Ints, Ints]:
    """Code c stands for the next `counts[c]` items of one list. For the items of every row: the row, and the item."""
    sizes = counts[codes]
    owners = np.repeat(np.arange(len(codes)), sizes)
    shifts = (np.cumsum(counts) - counts)[codes] - (np.cumsum(sizes) - sizes)
    return owners, np.arange(len(owners)) + shifts[owners]
