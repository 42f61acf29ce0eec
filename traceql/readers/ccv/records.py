"""Finding ccv's lines in a block, and reading all but those of tensors, which few queries need."""

from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from traceql.model.columns import Column, Ints, ints, text, whole
from traceql.readers.text.block import Block
from traceql.readers.text.scanning import Scan, other_lines, record_ends
from traceql.readers.text.strings import extract, flatten, integers, matches
from traceql.readers.text.wrapping import labels, trimmed


class Form(IntEnum):
    INPUT = 0
    OUTPUT = 1
    POST = 2  # an output again, after the command has run
    WAIT = 3
    EMIT = 4
    FAILURE = 5
    COMMAND = 6
    BEGIN = 7
    END = 8
    ODD_COMMAND = 9
    ALLOCATION = 10
    NOTE = 11
    ODD = 12


_NOTES = (b"Total buffer size of ", b"Buffer allocation for ", b"Buffer assignment for ", b"|-Assign ", b"|-Cannot ")
# Grouped by the byte to search for, with its index.
_OPENINGS = (
    (0, b"|-> ", b"|<- ", b"|-Allocate ", *_NOTES[3:]),
    (0, b"CCV_NNC_"),
    (2, b"Wait: (", b"Emit: ("),
    (6, b"Graph Stream "),
    (0, b"Invalid Status: "),
    (0, *_NOTES[1:3]),
    (2, _NOTES[0]),
    (3, b"[cnnp_"),
)
_POST = b"POST: "

_N = r"\d{1,9}"
_POINTER = r"0x[0-9a-fA-F]{1,16}"
_NULL = r"(?:\(nil\)|0x0)"
_VALUE = r"-?(?:\d+(?:\.\d{6})?|nan|inf)"
_TENSOR = (
    rf"^\|(?:->|<-) [1-9]\d{{0,8}}\. (?:{_NULL} \({_NULL}(?::-1)?\)"
    rf"|{_POINTER} \((?:{_POINTER}|\(nil\))(?::-?{_N})?\) \[{_N}(?:x{_N})*\](?: {_VALUE}){{0,3}})"
    r"(?:\s*$|\s+[^\s\d-])"
)
_PAIRS = rf"\({_N}, {_N}\)(?:, \({_N}, {_N}\))*(?:$|\s)"
_COMMAND = (
    rf"^(?P<name>CCV_NNC_\w+)(?: \[(?P<number>{_N})\])?: \[(?P<inputs>{_N})\] -> \[(?P<outputs>{_N})\]"
    rf"(?: \((?P<stream>{_N})\))?(?:$|\s+[^\s(])"
)
_PATTERNS = {
    Form.ODD_COMMAND: r"^CCV_NNC_",
    Form.COMMAND: _COMMAND,
    Form.WAIT: f"^Wait: {_PAIRS}",
    Form.EMIT: f"^Emit: {_PAIRS}",
    Form.FAILURE: rf"^Invalid Status: -?{_N}\b",
    Form.BEGIN: rf"^Graph Stream {_N} Begin",
    Form.END: rf"^Graph Stream {_N}(?: End|,|$)",  # before 2021 the first and last lines of a run looked alike
    Form.ALLOCATION: rf"^\|-Allocate buffer {_N} with ptr {_POINTER}, size \d{{1,18}}\b",
    Form.NOTE: r"^(?:Total |Buffer |\|-Assign |\|-Cannot |\[cnnp_)",
}


def scan(block: Block) -> Scan:
    """A sound tensor line has its `form` and `tensor`. Any other record has `text`, and is odd until that is read."""
    anchors = np.sort(np.concatenate([block.find(*words, key=key) for key, *words in _OPENINGS]), kind="stable")
    lines = block.line_of(anchors)
    form = np.full(len(anchors), Form.ODD, np.int8)
    form[block.holds(anchors, b"|->")] = Form.INPUT
    outputs = np.flatnonzero(block.holds(anchors, b"|<-"))
    form[outputs] = np.where(block.holds(anchors[outputs] - len(_POST), _POST), Form.POST, Form.OUTPUT)
    starts = anchors - len(_POST) * (form == Form.POST)
    ends = record_ends(block, starts, lines)

    rows = np.flatnonzero(form != Form.ODD)
    tensors = block.slices(anchors[rows], ends[rows])
    form[rows[~matches(tensors, _TENSOR)]] = Form.ODD
    rest = np.flatnonzero(form == Form.ODD)
    texts = block.distinct(anchors[rest], ends[rest])
    codes = np.full(len(form), -1, np.int32)
    codes[rest] = ints(texts)
    records = {
        "line": lines,
        "label": labels(block, starts, lines),
        "form": form,
        "text": text(codes, texts.dictionary),
        "tensor": _spread(tensors, rows, len(form)),
    }
    return Scan(pa.table(records), other_lines(block, lines))


def _spread(strings: Column, rows: Ints, size: int) -> Column:
    """The strings at their rows and empty ones elsewhere, without a copy."""
    offsets = np.zeros(size + 1, np.int32)
    offsets[rows + 1] = ints(pc.binary_length(strings))
    data = strings.buffers()[2] or pa.py_buffer(b"")
    return pa.StringArray.from_buffers(size, pa.py_buffer(np.cumsum(offsets, dtype=np.int32)), data)


class Records:
    """The records of one rank, and what its commands' first lines say."""

    def __init__(self, table: pa.Table) -> None:
        self.line, self.tensor = ints(table["line"]), table["tensor"]
        texts = whole(table["text"])
        self._code, self._texts = ints(texts), trimmed(texts.dictionary)
        forms = np.full(len(self._texts) + 1, Form.ODD, np.int8)
        for form, pattern in _PATTERNS.items():
            forms[:-1][matches(self._texts, pattern)] = form
        self.form = np.where(self._code < 0, ints(table["form"]), forms.take(self._code))

        self.commands = self.of(Form.COMMAND)
        header, code = extract(self._texts, _COMMAND), self._code[self.commands]
        names = header.pop("name").dictionary_encode()
        self.names, self.name = names.dictionary, ints(names).take(code)
        self.number, self.inputs, self.outputs, self.stream = (
            integers(column).astype(np.int32).take(code) for column in header.values()
        )

    def of(self, form: Form) -> Ints:
        return np.flatnonzero(self.form == form)

    def named(self, pattern: str) -> np.ndarray:
        """Which commands have a name that matches."""
        return matches(self.names, pattern).take(self.name)

    def texts(self, rows: Ints) -> Column:
        return self._texts.take(self._code[rows])

    def numbers(self, rows: Ints, pattern: str) -> Column:
        """For each record, the list of the whole numbers in the part that the pattern's group `part` matches."""
        used, position = np.unique(self._code[rows], return_inverse=True)
        parts = pc.ascii_trim(extract(self._texts.take(used), pattern)["part"], "(), ")
        return pc.split_pattern_regex(parts, r"[(), ]+").cast(pa.list_(pa.int64())).take(position)

    def pairs(self, form: Form) -> tuple[Ints, Ints, Ints]:
        """The record, stream and signal of each pair on the Wait or the Emit lines."""
        rows = self.of(form)
        numbers, position = flatten(self.numbers(rows, f"(?P<part>{_PAIRS})"))
        return rows[position[::2]], ints(numbers)[::2], ints(numbers)[1::2]
