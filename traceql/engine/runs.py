"""Recordings, put together into runs and given their place among all that is loaded."""

from collections import Counter
from collections.abc import Iterator, Sequence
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
    """The recordings of each run, by rank. Runs come in the order of their first files."""
    ranked = [recording for recording in recordings if recording.rank is not None]
    job_of: dict[Recording, object] = {}
    job_of |= _by_clock([recording for recording in ranked if recording["extent"]])
    job_of |= _by_file([recording for recording in ranked if not recording["extent"]])
    jobs: dict[object, list[Recording]] = {}
    for recording in recordings:
        jobs.setdefault(job_of.get(recording, recording), []).append(recording)
    return [sorted(job, key=lambda recording: recording.rank or 0) for job in jobs.values()]


def _by_clock(recordings: Sequence[Recording]) -> Iterator[tuple[Recording, int]]:
    """Distinct ranks whose clocks overlap are one job. Given a choice, a rank joins the job that it overlaps most."""
    ranks: list[set[int | None]] = []
    ends: list[int] = []
    for recording in sorted(recordings, key=lambda recording: (recording["extent"], recording.rank)):
        start, end = recording["extent"]
        fitting = [job for job, last in enumerate(ends) if start <= last and recording.rank not in ranks[job]]
        job = max(fitting, key=lambda job: min(end, ends[job]), default=len(ends))
        if not fitting:
            ranks.append(set())
            ends.append(end)
        ranks[job].add(recording.rank)
        ends[job] = max(ends[job], end)
        yield recording, job


def _by_file(recordings: Sequence[Recording]) -> Iterator[tuple[Recording, tuple[str, int]]]:
    """With no clock, only a shared file shows that ranks ran together: their first runs, then their second."""
    seen: Counter[tuple[str, int | None]] = Counter()
    for recording in recordings:
        seen[recording.file, recording.rank] += 1
        yield recording, (recording.file, seen[recording.file, recording.rank])


def _label(job: Sequence[Recording]) -> str:
    """The file's name without its endings, or the folder that holds a job's files."""
    paths = list(dict.fromkeys(PurePath(recording.file) for recording in job))
    if len(paths) > 1 and len({path.anchor for path in paths}) == 1 and (folder := PurePath(commonpath(paths)).name):
        return folder
    return paths[0].name.split(".")[0] or paths[0].name
