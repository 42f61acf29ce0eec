"""The ten ops with the most time, by orjson and pandas: `python with_pandas.py TRACE`."""

import gc
import gzip
import json
import sys
from pathlib import Path

import orjson
import pandas

gc.disable()  # collecting while millions of objects are made would double the time
path = Path(sys.argv[1])
events = orjson.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())["traceEvents"]
ops = pandas.DataFrame([(e["name"], e["dur"]) for e in events if e.get("cat") == "cpu_op"], columns=["name", "dur"])
top = ops.groupby("name")["dur"].sum().nlargest(10)
json.dump([[name, microseconds * 1000] for name, microseconds in top.items()], sys.stdout)
