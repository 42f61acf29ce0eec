"""Reading a saved script, and writing a result so that it is there whole or not at all."""

import gzip
import os
import shutil
import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from itertools import chain, islice
from pathlib import Path
from stat import S_ISREG

from traceql.cli.console import Chunk
from traceql.errors import OperationalError
from traceql.language.parser import decode_script

_LARGEST_SCRIPT = 16 << 20  # bytes


def read_script(name: str) -> str:
    """`-` is standard input."""
    try:
        with nullcontext(sys.stdin.buffer) if name == "-" else Path(os.path.expanduser(name)).open("rb") as file:
            data = file.read(_LARGEST_SCRIPT + 1)
    except OSError as error:
        raise OperationalError(f"cannot read {name}: {error.strerror or error}") from None
    if len(data) > _LARGEST_SCRIPT:
        raise OperationalError(f"{name} is too large to be a file of statements. The logs come after that file.")
    return decode_script(data)


def _is_stream(file: Path) -> bool:
    """A pipe, a device, or the file behind /dev/stdout. Replacing one would cut off whoever else has it open."""
    with suppress(OSError):
        return not S_ISREG((status := file.stat()).st_mode) or any(
            os.path.samestat(status, os.fstat(n)) for n in (1, 2)
        )
    return False


def write_file(file: Path, chunks: Iterable[Chunk], check: Callable[[Path], None]) -> None:
    """`check` may refuse the file. It is asked again at the end, since making the chunks can load more logs."""
    check(file)
    rest = iter(chunks)
    first = list(islice(rest, 1))  # before the draft exists, or a `load` of its folder would find it
    in_place = _is_stream(file)
    target = file if in_place else Path(os.path.realpath(file))
    draft = target if in_place else target.with_name(f".traceql-{os.urandom(6).hex()}.part")
    try:
        with draft.open("ab" if in_place else "xb") as raw:
            if not in_place and target.exists():
                shutil.copymode(target, draft)
            with gzip.GzipFile("", "wb", 3, raw, 0) if file.suffix.lower() == ".gz" else nullcontext(raw) as out:
                for chunk in chain(first, rest):
                    out.write(chunk if isinstance(chunk, bytes) else f"{chunk}\n".encode())
        if not in_place:
            check(file)
            draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OperationalError(f"cannot write {file}: {error.strerror or error}") from None
    finally:
        if not in_place and os.path.lexists(draft):
            draft.unlink()
