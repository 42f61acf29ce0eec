"""Tensor lines: `|-> 1. STRUCT (DATA:DEVICE) [2x320] 0.517578 0.953613 -0.921875 ..`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from traceql.model.columns import Column, Ints, ints, links, text, whole
from traceql.readers.ccv.commands import Commands
from traceql.readers.ccv.records import Form
from traceql.readers.parallel import in_order
from traceql.readers.text.block import Block
from traceql.readers.text.strings import flatten, matches

_ANY_DEVICE = 4095
_LINES_AT_ONCE = 1 << 15


def read_tensors(commands: Commands) -> pa.Table:
    """One row for each input and output, with its `command`, and with `shape` still as text."""
    form, owner = commands.records.form, commands.owner
    wanted = (form <= Form.POST) & (owner >= 0)

    def parse(start: int) -> pa.Table:
        rows = slice(start, start + _LINES_AT_ONCE)
        return _parse(whole(commands.records.tensor[rows].filter(wanted[rows])))

    table = pa.concat_tables(in_order(parse, range(0, len(form), _LINES_AT_ONCE)))
    command, is_output = owner[wanted], form[wanted] != Form.INPUT
    table = table.append_column("command", pa.array(command))
    table = table.append_column("role", text(is_output.astype(np.int32), ["in", "out"]))

    # A POST line replaces the earlier one of its slot. A caller's outputs come after the commands of its graph.
    key = (command.astype(np.int64) * 2 + is_output) << 31 | ints(table["slot"])
    if (key[1:] > key[:-1]).all():
        return table
    order = np.argsort(key, kind="stable")
    return table.take(order[np.append(np.diff(key[order]) > 0, True)])


def as_model(tensors: pa.Table, op: Ints) -> pa.Table:
    shapes = whole(tensors["shape"])
    dims = pc.split_pattern(shapes.dictionary, "x").cast(pa.list_(pa.int64()))
    kept = {name: tensors[name] for name in ("role", "slot", "address", "values")}
    return pa.table({"op": op[ints(tensors["command"])], "shape": dims.take(shapes.indices), **kept})


def _parse(lines: Column) -> pa.Table:
    """The scan has checked each line's form, so its punctuation says where each part is."""
    _, offsets, data = lines.buffers()
    offsets = np.frombuffer(offsets, np.int32)[: len(lines) + 1]
    block = Block(data.to_pybytes() if data else b"")
    starts, ends = offsets[:-1], offsets[1:]
    slot, after_slot = block.integers(starts + len("|-> "))
    absent = block.holds(after_slot, b". (") | block.holds(after_slot, b". 0x0 ")
    rows = np.flatnonzero(~absent)

    address = block.following(b"(", starts[rows]) + 1
    shape = block.following(b"[", address) + 1
    after_shape = block.following(b"]", shape)
    after_address = np.minimum(block.following(b":", address), shape - len(") ["))
    device, _ = block.integers(after_address + 1)
    pointers = block.slices(address, after_address)
    pointers = pc.if_else(block.holds(address, b"0x"), pointers, None).cast(pa.uint64())
    present = {
        "address": pc.if_else(pc.equal(pointers, pa.scalar(0, pa.uint64())), None, pointers),
        "device": links(np.where(device == _ANY_DEVICE, -1, device)),
        "shape": block.distinct(shape, after_shape),
        "values": _values(block.slices(after_shape + 1, ends[rows])),
    }
    table = pa.table(present)
    if absent.any():
        table = table.take(links(np.where(absent, -1, np.cumsum(~absent) - 1)))
    return table.append_column("slot", pa.array(slot - 1))


def _values(tails: Column) -> Column:
    """The numbers that each text begins with, or NULL where there are none."""
    words, rows = flatten(pc.ascii_split_whitespace(pc.ascii_trim(tails, " .|\r\t")))
    is_number = matches(words, r"^-?(?:\d+(?:\.\d+)?|nan|inf)$")
    if not is_number.all():
        others = np.cumsum(~is_number)
        is_number &= others == np.append(0, others)[np.searchsorted(rows, rows)]
        words, rows = words.filter(is_number), rows[is_number]
    counts = np.bincount(rows, minlength=len(tails))
    offsets = np.append(0, np.cumsum(counts)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, words.cast(pa.float64()), mask=pa.array(counts == 0))
