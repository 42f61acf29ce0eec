"""What `traceql summary` prints."""

from traceql.engine.database import Database


def summary_lines(database: Database, width: int) -> list[str]:
    return [f"run {run.number}: {run.label} ({run.format})"[:width] for run in database.runs]
