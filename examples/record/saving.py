"""Save a recorded log without the host name and file paths of the machine that recorded it."""

import gzip
import re
import sys
from pathlib import Path

_HOST_NAME = re.compile(r'("host_name": ?)"[^"]*"')
_TRACE_NAME = re.compile(r'("traceName": ?)"[^"]*"')


def output_folder() -> Path:
    """The folder named on the command line, or examples/logs."""
    return Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "logs"


def save(text: str, path: Path) -> None:
    """Write `text`, scrubbed but otherwise as the runtime laid it out, compressed if `path` ends in .gz."""
    text = _HOST_NAME.sub(r'\1"example"', text)
    text = _TRACE_NAME.sub(rf'\1"{path.name.removesuffix(".gz")}"', text)
    for folder in sorted(filter(None, sys.path), key=len, reverse=True):
        text = text.replace(f"{folder}/", "")
    data = text.encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)
