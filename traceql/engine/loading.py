"""From what the user named (files, folders, globs, standard input) to recordings."""

import glob
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeAlias

from traceql import readers
from traceql.errors import LogError, NotALogError
from traceql.model.recording import Recording
from traceql.readers.parallel import in_order
from traceql.readers.source import Source

Log: TypeAlias = str | os.PathLike[str]
Progress: TypeAlias = Callable[[str, float], None]  # takes a file's name and the share of it that has been read


class File(NamedTuple):
    path: Path
    named_in: str | None = None  # the folder or glob that it was found by; None if it was named outright

    @property
    def name(self) -> str:
        return "stdin" if str(self.path) == "-" else os.fsencode(self.path).decode(errors="replace")


def find_files(logs: Iterable[Log], folder: Path | None = None) -> list[File]:
    """Relative paths start from `folder`. A name that exists is never taken for a glob."""
    files = []
    for log in (os.fspath(log) for log in logs):
        path = Path(log) if log == "-" else Path(folder or "", os.path.expanduser(log))  # noqa: PTH111
        if log == "-" or (os.path.exists(path) and not path.is_dir()):  # noqa: PTH110
            files.append(File(path))
            continue
        if log and os.path.isdir(path):  # noqa: PTH112
            matches = [path]
        elif re.search(r"[*?\[]", log):
            found = glob.glob(os.path.expanduser(log), root_dir=folder, recursive=True)  # noqa: PTH111, PTH207
            matches = [Path(folder or "", match) for match in found]
        else:
            raise LogError(
                f"there is no file or folder {File(path).name if log else 'with no name'}. {readers.READABLE}"
            )
        paths = sorted({file for match in matches for file in _files_under(match)}, key=_natural_order)
        if not paths:
            raise LogError(f"there are no files in {log}. {readers.READABLE}")
        files += [File(path, log) for path in paths]
    return files


def _files_under(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    for folder, inner, names in os.walk(path):
        inner[:] = [name for name in inner if not name.startswith(".")]  # .git, .venv, .ipynb_checkpoints
        yield from (Path(folder, name) for name in names)


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    """rank2 comes before rank10."""
    return [int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"([0-9]+)", str(path)))], str(path)


def read_files(
    files: list[File], reader: str | None, progress: Progress | None
) -> tuple[list[Recording], dict[str, str]]:
    """The recordings, and why each file that is not a log was passed over."""

    def read(file: File) -> list[Recording] | str:
        return read_file(file, reader, progress)

    return sift(files, in_order(read, files) if len(files) > 1 else map(read, files))


def read_file(file: File, reader: str | None, progress: Progress | None = None) -> list[Recording] | str:
    """Its recordings or, for a file that was only found in a folder, why it is not a log."""
    if file.named_in and not file.path.is_file():
        return "passed over: it is not a regular file"
    try:
        with _rereadable(file) as path:
            return readers.read(Source(path, file.name, progress=progress), reader)
    except NotALogError as error:
        if file.named_in is None:
            raise
        return "passed over: " + str(error).removesuffix(readers.READABLE).strip(". ")


def sift(files: list[File], outcomes: Iterable[list[Recording] | str]) -> tuple[list[Recording], dict[str, str]]:
    recordings: list[Recording] = []
    passed_over = {}
    barren = {file.named_in for file in files if file.named_in}
    for file, outcome in zip(files, outcomes, strict=True):
        if isinstance(outcome, str):
            passed_over[file.name] = outcome
        else:
            recordings += outcome
            barren.discard(file.named_in or "")
    if barren:
        raise NotALogError(f"none of the files in {min(barren)} is a log. {readers.READABLE}")
    return recordings, passed_over


@contextmanager
def _rereadable(file: File) -> Iterator[Path]:
    """A pipe can be read only once, but a log is read once to recognise it and again to load it."""
    if str(file.path) != "-" and file.path.is_file():
        yield file.path
        return
    with TemporaryDirectory(prefix="traceql-") as folder:
        copy = Path(folder, "log")
        try:
            with (
                copy.open("wb") as kept,
                open(sys.stdin.fileno(), "rb", closefd=False)
                if str(file.path) == "-"
                else file.path.open("rb") as pipe,
            ):
                shutil.copyfileobj(pipe, kept)
        except OSError as error:
            raise LogError(f"cannot read {file.name}: {error.strerror or error}") from None
        yield copy
