from tests.traces import EXAMPLES, kernel, label, launch, op, step

PARTS = "collectives sort number, rank show number, rank, wait / 1us, straggler"


def part(start, end, name="ncclKernel_AllReduce", **args):
    return kernel(name, start, end - start, **args)


def job(*ranks):
    """An op on every rank makes their clocks overlap, so that they are one run."""
    return [[op("main", 100, 5000), *events] for events in ranks]


def test_the_straggler_has_the_shortest_part(ask):
    rows = ask(
        *job([part(100, 200), part(290, 300)], [part(190, 200), part(250, 300)], [part(150, 200), part(280, 300)])
    )
    assert rows("collectives sort number, rank show number, wait / 1us, straggler, caused_wait / 1us") == [
        *[(0, 90, False, 0), (0, 0, True, 130), (0, 40, False, 0)],
        *[(1, 0, True, 50), (1, 40, False, 0), (1, 10, False, 0)],
    ]
    assert rows("collectives by rank top 1 show rank") == [(1,)]


def test_order_holds_when_the_clocks_differ(ask):
    rows = ask(*job([part(100, 200), part(210, 300)], [part(280, 300), part(305, 400)]))
    assert rows(PARTS) == [(0, 0, 80, False), (0, 1, 0, True), (1, 0, 0, True), (1, 1, 5, False)]


def test_a_rank_that_missed_the_first_is_matched_by_time(ask):
    rows = ask(*job([part(100, 200), part(300, 400), part(590, 600)], [part(380, 401), part(500, 600)]))
    assert rows(PARTS) == [(0, 0, None, None), (1, 0, 79, False), (1, 1, 0, True), (2, 0, 0, True), (2, 1, 90, False)]


def test_ranks_that_recorded_different_steps_match_in_those_that_they_share(ask):
    def steps(length, *numbers):
        for n in numbers:
            yield from (
                step(n, n * 1000, 900),
                launch(n, n * 1000),
                part(n * 1000 + 500 - length, n * 1000 + 500, correlation=n),
            )

    rows = ask(*job(steps(100, 1, 2), steps(30, 2, 3)))
    assert rows(PARTS) == [(0, 0, None, None), (1, 0, 70, False), (1, 1, 0, True), (2, 1, None, None)]


def test_process_groups_are_kept_apart(ask):
    ranks = [
        [part(start, 200, **{"Process Group Name": group})]
        for start, group in zip((100, 110, 190, 150), "1212", strict=True)
    ]
    assert ask(*job(*ranks))("collectives show process_group, ranks, wait / 1us") == [
        *[("1", 2, 90), ("2", 2, 40), ("1", 2, 0), ("2", 2, 0)]
    ]


def test_sends_and_receives_are_no_collectives(ask):
    name = "ncclKernel_SendRecv"
    sender = [part(100, 120, name, **{"Collective name": "send"}), part(200, 300, name)]
    receiver = [label("nccl:recv", 100, 5), launch(1, 101), part(110, 120, name, correlation=1), part(280, 300, name)]
    assert ask(*job(sender, receiver))(PARTS) == [(0, 0, 80, False), (0, 1, 0, True)]


def test_one_rank_alone_names_no_straggler(ask):
    assert ask(*job([part(100, 200)]))("collectives show number, ranks, wait, straggler, caused_wait") == [
        (0, 1, None, None, None)
    ]


def test_gloo_on_the_host(connect):
    rows = connect(EXAMPLES / "ddp").execute("collectives where straggler sort number show number, rank")
    assert rows.fetchall() == [(number, 2) for number in range(5)]
