"""Events on a timeline, with a lane for each stream and thread."""

import numpy as np
import pyarrow as pa

from traceql.errors import ProgrammingError
from traceql.formatting import counted
from traceql.output.cells import is_numeric
from traceql.output.charts.columns import PLACES, axis_of, cut_to, groups_of, labels_of, left_out, numbers_of, remark_of
from traceql.output.charts.shapes import Lane, Timeline

_MOST_LANES = 40
_MOST_NAMED = 3000  # events


def timeline(rows: pa.Table) -> Timeline:
    if "start" not in rows.column_names or not is_numeric(rows["start"].type):
        raise ProgrammingError("a timeline needs `start` and `dur`, and these rows have no `start`")
    timed = rows.filter(~np.isnan(numbers_of(rows, "start")))
    starts = numbers_of(timed, "start")
    lasts = "dur" in rows.column_names and is_numeric(rows["dur"].type)
    ends = starts + (np.fmax(numbers_of(timed, "dur"), 0) if lasts else 0)
    places = [name for name in PLACES if name in rows.column_names]
    groups, total = groups_of(timed, places, _MOST_LANES)
    names = ["name"] if "name" in rows.column_names else []
    lanes = []
    for label, members in sorted(groups, key=lambda group: [part.rjust(20) for part in group[0].split()]):
        members = members[np.lexsort((-ends[members], starts[members]))]
        named = labels_of(timed.take(members), names) if len(timed) <= _MOST_NAMED else []
        lanes.append(Lane(label or "host", starts[members], ends[members], named))
    axis = axis_of(rows.field("start"), np.append(starts, ends))
    remark = remark_of(cut_to(_MOST_LANES, total, "lanes"), left_out(len(rows) - len(timed), "no start"))
    return Timeline(f"{counted(len(timed), 'row')} over time", lanes, axis, remark)
