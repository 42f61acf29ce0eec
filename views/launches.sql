-- A kernel or copy whose launch is in the log.
--
-- @rows events
-- @kept
-- @everyday name, start, dur, delay, queue_length, step, stream, launch.name
-- @quantity delay
-- @measures sum(delay), avg(delay), max(delay), max(queue_length)
-- @column delay     duration  From the end of the launch call to its own start; 0 if it began during the call.
-- @column queue_length integer  How much work was launched on its stream and not yet begun, itself included, when its
--                             launch call began.

-- Work joins its stream's queue when its launch begins and leaves it when it starts. At one moment, what was waiting
-- leaves first, and what a skewed clock starts before its launch leaves last.
with launched as (
    select
        work.id, work.run, work.rank, work.device, work.stream, work.start, launcher.start as asked,
        if(launcher."end" > work.start, 0, work.start - launcher."end") as delay
    from events as work
    join events as launcher on launcher.id = work.launch
    where work.kind in ('kernel', 'copy')
),
changes as (
    select
        id, run, rank, device, stream, start, delay, asked,
        unnest([asked, greatest(asked, start)]) as moment,
        unnest([1, if(start > asked, 0, 2)]) as turn,
        unnest([1, -1]) as change
    from launched
),
queued as (
    select
        id, delay, change, asked,
        sum(change) over (
            partition by run, rank, device, stream order by moment, turn, start, id rows unbounded preceding
        ) as waiting
    from changes
)
select id, delay, if(asked is null, null, waiting::bigint) as queue_length from queued where change = 1 order by id
