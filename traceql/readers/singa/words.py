"""Finding SINGA's words in a block. Not every print ends its line, and mail may lose the line breaks that there are."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from traceql.model.columns import Ints, ints
from traceql.readers.text.block import Block, begins
from traceql.readers.text.scanning import Scan, other_text
from traceql.readers.text.sequences import linked
from traceql.readers.text.strings import extract, matches
from traceql.readers.text.wrapping import labels, unwrapped

MARKERS = ("enter Addrow", "enter Addrcolumn", "enter softmax", "enter cpp softmax", "enter cpu crossentropy")
CRASHES = ("Segmentation fault", "Floating point exception", "Illegal instruction", "Bus error", "Aborted", "Killed")

# A word's code is its place here, and the crashes come next.
_WORDS = tuple(
    word.encode() for word in ("EnterBuffStart, ", "EnterBuffExit", "EnterEXEC", "immediately ops", *MARKERS)
)
START, EXIT, QUEUE, IMMEDIATE, MARKER = range(5)
CRASH = len(_WORDS)

_LENGTHS = np.array([len(word) for word in _WORDS], np.int8)
_CRASH = rf"\b(?P<crash>{'|'.join(CRASHES)})(?:\s+\(core dumped\)|: \d+|[\s|]*$)"  # as a shell reports it


def scan(block: Block) -> Scan:
    """Each word's `code`, and for a start the `length` of the queue, or -1."""
    at, code = _words(block)
    ends, length = at + _LENGTHS.take(code), np.zeros(len(at), np.int32)
    starts = np.flatnonzero(code == START)
    length[starts], ends[starts] = block.integers(ends[starts])

    other = _between(block, np.append(0, ends), np.append(at, block.size))
    if len(other) and len(crashes := other.filter(matches(other["text"], _CRASH))):
        codes = CRASH + ints(pc.index_in(extract(crashes["text"], _CRASH)["crash"], pa.array(CRASHES)))
        where = ints(crashes["start"]) + ints(pc.find_substring_regex(crashes["text"], _CRASH))
        rows = np.searchsorted(at, where)
        at, code, length = np.insert(at, rows, where), np.insert(code, rows, codes), np.insert(length, rows, 0)
        other = other.filter(~matches(unwrapped(other["text"]), f"^{_CRASH}$"))

    lines = block.line_of(at)
    return Scan(pa.table({"line": lines, "label": labels(block, at, lines), "code": code, "length": length}), other)


def _words(block: Block) -> tuple[Ints, Ints]:
    """Where each word begins, and its code. The second letter of each is an n or an m."""
    at = np.flatnonzero((block.bytes[1:] - np.uint8(ord("m"))) <= 1)
    head, tail = block.words(at), block.words(at + 8)
    code = np.full(len(at), -1, np.int8)
    for place, word in enumerate(_WORDS[:IMMEDIATE]):
        code += (begins(head, word[:8]) & begins(tail, word[8:])).view(np.int8) * np.int8(place + 1)
    rest = np.flatnonzero(code < 0)
    for place, word in enumerate(_WORDS[IMMEDIATE:], IMMEDIATE):
        rows = rest[begins(head[rest], word[:8])]
        code[rows[block.holds(at[rows], word)]] = place
    found = code >= 0
    return at[found], code[found]


def _between(block: Block, starts: Ints, ends: Ints) -> pa.Table:
    """The other output in the gaps between words, a row for each line of a gap."""
    starts = starts + (block.bytes[starts] <= ord(" "))
    wide = np.flatnonzero(ends > starts)
    wide = wide[(ends[wide] - starts[wide] > 1) | (block.bytes[starts[wide]] > ord(" "))]
    starts, ends = starts[wide], ends[wide]
    breaks = block.line_ends if len(wide) else wide
    breaks = breaks[breaks < linked(ends, np.searchsorted(starts, breaks, "right") - 1)]
    pieces = (np.sort(np.append(*pair), kind="stable") for pair in ((starts, breaks + 1), (ends, breaks)))
    return other_text(block, *pieces)
