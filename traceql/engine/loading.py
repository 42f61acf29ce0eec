"""Reading logs and opening stores, several at a time."""

from collections.abc import Sequence
from functools import partial

from traceql import readers
from traceql.files import File, Progress, passed_over, try_file
from traceql.model.recording import Recording
from traceql.readers.parallel import in_order


def read_logs(
    files: Sequence[File], reader: str | None, progress: Progress | None
) -> tuple[list[Recording], dict[str, str]]:
    """The recordings, and why each file that is no log was passed over."""
    in_stores: dict[str, str] = {}

    def read(file: File) -> list[Recording] | str:
        if not file.is_store:
            return try_file(file, partial(readers.read, reader=reader), progress)
        from traceql.store.reading import open_store  # Parquet is slow to import

        recordings, reasons = open_store(file.path)
        in_stores.update(reasons)
        return recordings

    outcomes = list(in_order(read, files) if len(files) > 1 else map(read, files))
    recordings = [recording for outcome in outcomes if not isinstance(outcome, str) for recording in outcome]
    return recordings, in_stores | passed_over(files, outcomes)
