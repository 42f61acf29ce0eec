import random

import pytest

RACES = "races show src.number, dst.number, address, kind"


@pytest.mark.parametrize(
    ("commands", "races"),
    [
        ([(0, [], [], [1]), (1, [], [1], [2])], [(0, 1, 1, "write-read")]),
        ([(0, [], [1], [2]), (1, [], [], [1])], [(0, 1, 1, "read-write")]),
        ([(0, [], [1], [1]), (1, [], [1], [1])], [(0, 1, 1, "write-write")]),
        ([(0, [], [1], [2]), (1, [], [1], [3])], []),
        ([(0, [], [], [1]), (0, [], [1], [2])], []),
        ([(0, [], [], [1]), (1, [0], [], [2]), (2, [1], [], [3]), (2, [], [1], [4])], []),
        ([(0, [], [], [2]), (0, [], [], [1]), (1, [0], [1], [3])], [(1, 2, 1, "write-read")]),
    ],
)
def test_races(connect, ccv_log, commands, races):
    assert connect(ccv_log(commands)).execute(RACES).fetchall() == races


def test_one_step_does_not_race_with_the_next(connect, ccv_log):
    graph = [(0, [], [], [1]), (1, [0], [1], [2])]
    assert connect(ccv_log(graph, graph)).execute(RACES).fetchall() == []


@pytest.mark.parametrize("seed", range(10))
def test_against_all_pairs(connect, ccv_log, seed):
    draw = random.Random(seed).randrange
    commands = [
        (draw(4), sorted({draw(max(n - 4, 0), n) for _ in range(draw(3)) if n}), [draw(1, 12)], [draw(1, 12)])
        for n in range(40)
    ]
    earlier, racing = [], set()
    for n, (stream, waits, reads, writes) in enumerate(commands):
        direct = {*waits, *(m for m in range(n) if commands[m][0] == stream)}
        earlier.append(direct.union(*(earlier[m] for m in direct)))
        for m in set(range(n)) - earlier[n]:
            shared = {*commands[m][3]} & {*reads, *writes} | {*commands[m][2]} & {*writes}
            racing |= {(m, n, buffer) for buffer in shared}
    found = {row[:3] for row in connect(ccv_log(commands, commands)).execute(RACES).fetchall()}
    assert found <= racing
    assert {buffer for *_, buffer in found} == {buffer for *_, buffer in racing}


def test_a_lost_wait_in_a_real_log(connect, corpus, tmp_path):
    log = corpus / "founding" / "ccv_nnc.txt"
    assert connect(log).execute(RACES).fetchall() == []
    lines = log.read_text("utf-8").splitlines(keepends=True)
    (tmp_path / "cut.txt").write_text(
        "".join(line for line in lines if line.strip(" |\r\n") != "Wait: (0, 1)"), "utf-8"
    )
    assert (72, 74) in [row[:2] for row in connect(tmp_path / "cut.txt").execute(RACES).fetchall()]
