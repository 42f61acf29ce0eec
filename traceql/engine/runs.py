"""Recordings, put together into runs and given their place among all that is loaded."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os.path import commonpath
from pathlib import PurePath

from traceql.model.recording import Recording


@dataclass(frozen=True)
class Run:
    number: int
    label: str
    recordings: tuple[Recording, ...]  # one for each rank, in order
    first_ids: tuple[int, ...]  # the `id` of each recording's first event

    @property
    def ranks(self) -> int:
        return len(self.recordings)

    @property
    def format(self) -> str:
        return self.recordings[0].format

    @cached_property
    def extent(self) -> tuple[int, int] | None:
        """Its first and last moment, on the logs' own clock."""
        extents = [recording["extent"] for recording in self.recordings if recording["extent"]]
        return (min(start for start, _ in extents), max(end for _, end in extents)) if extents else None

    @property
    def origin(self) -> int:
        return self.extent[0] if self.extent else 0


def new_runs(recordings: Sequence[Recording], earlier: Sequence[Run], label: str | None) -> list[Run]:
    """The runs that recordings make when they are loaded together, numbered on from the earlier ones."""
    runs: list[Run] = []
    next_id = earlier[-1].first_ids[-1] + earlier[-1].recordings[-1].size if earlier else 0
    for number, job in enumerate(_jobs(recordings), len(earlier) + 1):
        first_ids = []
        for recording in job:
            first_ids.append(next_id)
            next_id += recording.size
        runs.append(Run(number, label or _label(job), tuple(job), tuple(first_ids)))
    return runs


def _jobs(recordings: Sequence[Recording]) -> list[list[Recording]]:
    """Recordings with distinct ranks and overlapping clocks are one job. They come in file order."""
    ranked = [recording for recording in recordings if recording.rank is not None and recording["extent"]]
    jobs: list[tuple[dict[int | None, Recording], list[int]]] = []  # by rank, and the time that they span
    for recording in sorted(ranked, key=lambda recording: (recording["extent"], recording.rank)):
        start, end = recording["extent"]
        fitting = [job for job in jobs if recording.rank not in job[0] and start <= job[1][1]]
        if not fitting:
            jobs.append(({}, [start, end]))
        ranks, span = max(fitting, key=lambda job: min(end, job[1][1])) if fitting else jobs[-1]
        ranks[recording.rank], span[1] = recording, max(span[1], end)
    job_of = {recording: ranks for ranks, _ in jobs for recording in ranks.values()}
    in_order = {id(job_of.get(recording, recording)): job_of.get(recording, {0: recording}) for recording in recordings}
    return [sorted(job.values(), key=lambda recording: recording.rank or 0) for job in in_order.values()]


def _label(job: Sequence[Recording]) -> str:
    """The file's name without its endings, or the folder that holds a job's files."""
    paths = [PurePath(recording.file) for recording in job]
    if len(paths) > 1 and len({path.anchor for path in paths}) == 1 and (folder := PurePath(commonpath(paths)).name):
        return folder
    return paths[0].name.split(".")[0] or paths[0].name
