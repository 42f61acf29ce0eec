import pytest

from tests.traces import write_trace


@pytest.fixture
def ask(connect, tmp_path):
    """Load one list of events for each rank. Gives a function from a query to its rows."""

    def load(*ranks):
        files = [
            write_trace(tmp_path / f"rank{rank}.json", events, rank if len(ranks) > 1 else None)
            for rank, events in enumerate(ranks)
        ]
        connection = connect(*files)
        return lambda query: connection.execute(query).fetchall()

    return load


@pytest.fixture
def ccv_log(tmp_path):
    """Write a ccv log of (stream, signals waited for, buffers read, buffers written). Command i emits signal i."""

    def write(*executions):
        lines = []
        for commands in executions:
            lines.append("Graph Stream 0 Begin")
            for number, (stream, waits, reads, writes) in enumerate(commands):
                lines.append(f"CCV_NNC_EWSUM_FORWARD [{number}]: [{len(reads)}] -> [{len(writes)}] ({stream})")
                lines += ["Wait: " + ", ".join(f"({stream}, {signal})" for signal in waits)] * bool(waits)
                for arrow, buffers in (("|->", reads), ("|<-", writes)):
                    lines += [f"{arrow} {slot}. 0x10 ({buffer:#x}:0) [4]" for slot, buffer in enumerate(buffers, 1)]
                lines.append(f"Emit: ({stream}, {number})")
            lines.append("Graph Stream 0 End")
        path = tmp_path / "graph.log"
        path.write_text("\n".join(lines) + "\n")
        return path

    return write
