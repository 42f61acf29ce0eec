"""From bytes to one small integer for each line. A log repeats few texts once its clocks and pointers are set aside."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from traceql.model.columns import Column, Ints, ints, known
from traceql.readers.cudnn import syntax
from traceql.readers.cudnn.ranges import last_of_each, spread
from traceql.readers.cudnn.syntax import POINTER, Line, matches
from traceql.readers.cudnn.varying import MARGIN, Bytes, Pointers, lift_clocks, lift_pointers
from traceql.readers.lines import line_blocks, split_lines
from traceql.readers.parallel import in_order
from traceql.readers.source import Source

NO_CLOCK = -1
_FOREIGN = "\x00"  # starts the text of a line that has none of the log's forms


@dataclass
class Scan:
    """A whole log. Lines are counted from 0, and those that had been glued together count separately."""

    texts: Column  # the distinct lines, unwrapped
    forms: Ints  # the `Line` of each text
    codes: Ints  # the text of each line
    clock_lines: Ints
    clocks: Ints
    pointer_lines: Ints
    pointers: Pointers
    glued: Ints  # the lines that no line break comes before
    unterminated: bool  # no line break comes after the last

    @cached_property
    def pointer_counts(self) -> Ints:
        """For each text."""
        return ints(pc.count_substring(self.texts, POINTER))

    def numbers(self, lines: Ints) -> Ints:
        """Line numbers, as an editor shows them."""
        return lines + 1 - np.searchsorted(self.glued, lines, "right")

    def clocks_on(self, lines: Ints) -> Ints:
        by_line = np.full(len(self.codes) + 1, NO_CLOCK)  # the last place answers for line -1
        by_line[self.clock_lines] = self.clocks
        return by_line[lines]

    def pointers_after(self, label: str, lines: Ints) -> tuple[Pointers, Ints]:
        """The pointer that follows the pattern `label` on each of `lines`, and which of them have the label at all."""
        before = pc.extract_regex(self.texts, rf"^(?P<before>.*?{label}(?:POINTER \(IN HEX:)?(?:0[xX])*)(?P<first>.)")
        labelled = np.flatnonzero(np.append(known(before), False)[np.where(lines < 0, -1, self.codes[lines])])
        codes = self.codes[lines[labelled]]
        place = ints(pc.count_substring(before.field("before"), POINTER))[codes]
        lifted = matches(before.field("first"), POINTER)[codes]
        values = np.zeros(len(lines), np.uint64)
        first = np.searchsorted(self.pointer_lines, lines[labelled[lifted]])
        values[labelled[lifted]] = self.pointers[first + place[lifted]]
        return values, labelled


class _Block(NamedTuple):
    texts: Column
    codes: Ints
    wrappers: Column
    clock_lines: Ints
    clocks: Ints
    pointer_lines: Ints
    pointers: Pointers
    glued: Ints
    unterminated: bool


def scan(source: Source) -> Scan | None:
    blocks = list(in_order(_scan_block, line_blocks(source)))
    if not blocks:
        return None
    merged = pa.chunked_array([block.texts for block in blocks]).cast(pa.large_string()).combine_chunks()
    merged = merged.dictionary_encode()
    renamed = np.split(ints(merged), np.cumsum([len(block.texts) for block in blocks[:-1]], dtype=np.int64))
    starts = np.cumsum([0, *(len(block.codes) for block in blocks[:-1])])

    def lines(field: str) -> Ints:
        return np.concatenate([getattr(block, field) + start for block, start in zip(blocks, starts, strict=True)])

    texts = merged.dictionary
    forms = syntax.classify(texts)
    forms[matches(texts, f"^{_FOREIGN}")] = Line.OTHER
    wrappers = pa.concat_arrays([pa.array([_FOREIGN]), *(block.wrappers for block in blocks)])
    forms[known(pc.index_in(texts, wrappers.cast(texts.type)))] = Line.FILLER
    return Scan(
        texts,
        forms,
        np.concatenate([codes[block.codes] for block, codes in zip(blocks, renamed, strict=True)]),
        lines("clock_lines"),
        np.concatenate([block.clocks for block in blocks]),
        lines("pointer_lines"),
        np.concatenate([block.pointers for block in blocks]),
        lines("glued"),
        blocks[-1].unterminated,
    )


def _scan_block(block: bytes) -> _Block:
    lines = split_lines(block)
    scanned = _scan_lines(lines)
    if (damaged := matches(scanned.texts, "^\x01")).any():
        lines, glued = _cut_apart(lines, np.flatnonzero(damaged[scanned.codes]))
        scanned = _scan_lines(lines, apart=True)._replace(glued=glued)
    return scanned._replace(unterminated=not block.endswith(b"\n"))


def _scan_lines(lines: Column, apart: bool = False) -> _Block:
    lines = lines.dictionary_encode()
    distinct = ints(lines)
    offsets, data = _buffers(lines.dictionary)
    offsets, data = offsets + MARGIN, np.pad(data, MARGIN)
    data[data == ord(POINTER)] = ord("?")
    clocks_at, clocks = lift_clocks(data)
    pointers_at, pointers = lift_pointers(data)
    templates = _strings(offsets, data).dictionary_encode()
    texts, wrappers = _unwrap(templates.dictionary)
    if not apart:
        texts = pc.if_else(matches(templates.dictionary, r"[IWEiwe]!" + syntax.GLUED), "\x01", texts)
    codes = ints(templates)[distinct]

    # A wrapper's own clock or pointers stand before the log's, so it is the last ones of a line that count.
    clock_of = np.full(len(templates), NO_CLOCK)
    stamped = np.searchsorted(offsets, clocks_at, "right") - 1
    last = last_of_each(stamped)
    clock_of[stamped[last]] = clocks[last]
    clock_lines = np.flatnonzero((clock_of != NO_CLOCK)[distinct])

    counts = ints(pc.count_substring(texts, POINTER))
    pointing = np.flatnonzero((counts > 0)[codes])
    counts = counts[codes[pointing]]
    ends = np.searchsorted(pointers_at, offsets[1:])[distinct[pointing]]
    return _Block(
        texts,
        codes,
        wrappers,
        clock_lines,
        clock_of[distinct[clock_lines]],
        np.repeat(pointing, counts),
        pointers[spread(ends - counts, counts)],
        glued=np.empty(0, np.int64),
        unterminated=False,
    )


def _unwrap(lines: Column) -> tuple[Column, Column]:
    """The log's own part of each line, and the outlines of what stands before its headers.

    Any other line becomes its outline, so that a wrapper around an empty line can be told from other output.
    """
    lines = pc.replace_substring_regex(lines, r"\x1b\[[\d;]*[A-Za-z]", "")
    lines = pc.replace_substring_regex(pc.utf8_rtrim(lines, " \t\r\n|│\xa0"), f"{POINTER}+", POINTER)
    lines = pc.replace_substring_regex(lines, r'^\s*"(.*)",?$', r"\1")
    cores = pc.struct_field(pc.extract_regex(lines, syntax.CORE), "core")
    headers = lines.filter(matches(cores, "called:"))
    wrappers = pc.replace_substring_regex(headers, r"(?:[IWE]! )?(?:[Cc]uDNN|cuBLAS) \(v.*", "")
    foreign = cores.is_null()
    return pc.replace_with_mask(cores, foreign, _outline(lines.filter(foreign))), pc.unique(_outline(wrappers))


def _outline(texts: Column) -> Column:
    outlines = pc.replace_substring_regex(texts, rf"[\d\s|\x{{feff}}{POINTER}]+", "")
    return pc.binary_join_element_wise(_FOREIGN, pc.utf8_slice_codeunits(outlines, 0, 120), "")


def _cut_apart(lines: Column, damaged: Ints) -> tuple[Column, Ints]:
    """Cut the `damaged` lines before each `i!` but the first. Also gives the places of the new lines."""
    offsets, data = _buffers(lines)
    marks = np.flatnonzero(data[1:] == ord("!"))
    marks = marks[np.isin(data[marks], list(b"IWEiwe"))]
    line = np.searchsorted(offsets, marks, "right") - 1
    cuts = marks[np.isin(line, damaged) & (np.diff(line, prepend=-1) == 0)]
    offsets = np.union1d(offsets, cuts)
    return _strings(offsets, data), np.searchsorted(offsets, cuts)


def _buffers(strings: Column) -> tuple[Ints, Bytes]:
    offsets = np.frombuffer(strings.buffers()[1], np.int32, len(strings) + 1)
    return offsets, np.frombuffer(strings.buffers()[2], np.uint8, offsets[-1])


def _strings(offsets: Ints, data: Bytes) -> Column:
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data))
