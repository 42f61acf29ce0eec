-- One rank's part in one collective. A part that matches no other rank's has no `wait` and no `straggler`.
--
-- @rows events
-- @kept
-- @needs communication
-- @everyday number, rank, short_name, start, dur, wait, straggler, caused_wait
-- @quantity caused_wait
-- @measures sum(caused_wait), sum(wait), sum(dur)
-- @column number    integer   Which collective of the run it is a part of, from 0 in order of time.
-- @column process_group text  The process group, where the log names it.
-- @column ranks     integer   How many parts the collective has among the loaded ranks.
-- @column wait      duration  `dur` less that of the shortest part.
-- @column straggler boolean   Whether this rank arrived last, so that its part is the shortest.
-- @column caused_wait duration  On the straggler's row, the sum of the others' waits; 0 on theirs.

-- Parts can match only within a series: one operation of one process group. In each step they match by order, which
-- holds when clocks differ, if every member has as many and their times bear it out. Otherwise they match by time.
with described as (
    select
        work.id, work.run, work.step, work.start, work."end", work.dur,
        dense_rank() over (order by work.rank, work.device) as member,
        coalesce(launcher.start, work.start) as asked,
        work.args ->> 'Process Group Name' as process_group,
        work.args ->> 'Process Group Ranks' as group_ranks,
        coalesce(work.args ->> 'Collective name', work.short_name) as operation,
        concat_ws(' ', work.args ->> 'Collective name', work.name, caller.name, outer_caller.name) as labels
    from communication as work
    left join events as launcher on launcher.id = work.launch
    left join events as caller on caller.id = launcher.parent
    left join events as outer_caller on outer_caller.id = caller.parent
    where work."end" is not null
),
parts as (
    select
        id, run, step, start, "end", dur, member, asked, process_group,
        dense_rank() over (order by run, process_group, group_ranks, operation) as series
    from described
    -- A send or a receive is between two ranks, and does not make the rest wait.
    where not regexp_matches(labels, '(^|ccl:|gloo:|c10d::)(send|recv)(\b|_|AnySource)')
),
placed as (
    select
        *,
        row_number() over (partition by series, step, member order by asked, start, id) as place,
        count(*) over (partition by series, step, member) as own_count,
        count(distinct member) over (partition by series) as members
    from parts
),
by_order as (
    select *, "end" - arg_min("end", member) over (partition by series, step, place) as offset_seen
    from placed
    qualify own_count * members = count(*) over (partition by series, step)
        and own_count = max(own_count) over (partition by series, step)
),
-- The parts of a collective end together, so the usual difference between their ends is that between the clocks.
skews as (select series, member, quantile_disc(offset_seen, 0.5) as skew from by_order group by series, member),
meetings as (
    select series, step, place, max(start - skew) <= min("end" - skew) as met
    from by_order
    join skews using (series, member)
    group by series, step, place
),
-- Not all need meet: the root of a broadcast can finish before the others begin.
in_order as (select series, step from meetings group by series, step having avg(met::int) >= 0.75),
checked as (
    select placed.*, in_order.series is not null as ordered
    from placed
    left join in_order on in_order.series = placed.series and in_order.step is not distinct from placed.step
),
-- By time, a part joins the one that ended just before it, if that was in its own second half.
chained as (
    select
        *,
        coalesce(2 * ("end" - lag("end") over (partition by series, ordered order by "end", id)) > dur, true) as opens
    from checked
),
keyed as (
    select
        id, run, start, dur, member, process_group, series, ordered,
        if(ordered, step, null) as in_step,
        if(ordered, place, sum(opens::int) over (partition by series, ordered order by "end", id)) as turn
    from chained
),
-- Where a member would have two parts in one collective, the times are too close to tell, and each stands alone.
matched as (
    select
        id, run, start, dur, process_group,
        if(count(*) over candidates = count(distinct member) over candidates, min(id) over candidates, id) as collective
    from keyed
    window candidates as (partition by series, ordered, in_step, turn)
),
compared as (
    select
        id, run, process_group, collective,
        min(start) over together as begun,
        count(*) over together as ranks,
        if(ranks > 1, dur - min(dur) over together, null) as wait,
        if(ranks > 1, row_number() over (together order by dur, start desc, id) = 1, null) as straggler
    from matched
    window together as (partition by collective)
)
select
    id, process_group, ranks, wait, straggler,
    dense_rank() over (partition by run order by begun, collective) - 1 as number,
    (straggler::int * sum(wait) over (partition by collective))::bigint as caused_wait
from compared
order by id
