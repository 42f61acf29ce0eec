-- One stream of one device.
--
-- @kept
-- @everyday device, stream, count, busy, idle, waits
-- @quantity busy
-- @measures sum(busy), sum(idle)
-- @column id        integer   Its identity.
-- @column run       integer   The run that it belongs to.
-- @column rank      integer   The rank of the job that recorded it.
-- @column device    integer   The device that it is on.
-- @column stream    integer   The log's number for it.
-- @column count     integer   How many kernels, copies or commands ran on it.
-- @column busy      duration  The time that they cover.
-- @column idle      duration  The rest of the time from its first work to its last.
-- @column waits     integer   How often it waited for another stream. NULL where the log does not record waits.
with work as (
    select
        id, run, rank, device, stream, start, "end",
        max("end") over (
            partition by run, rank, device, stream order by start, id rows between unbounded preceding and 1 preceding
        ) as reach
    from events
    where stream is not null and kind in ('kernel', 'copy', 'op')
),
waited as (select dst as id, count(*) as waits from deps where kind = 'signal' group by dst)
select
    work.run, work.rank, device, stream,
    count(*) as count,
    sum("end" - least("end", greatest(start, reach)))::bigint as busy,
    max("end") - min(start) - busy as idle,
    if(any_value(list_contains(features, 'waits')), coalesce(sum(waits), 0)::bigint, null) as waits
from work
left join waited using (id)
join _ranks on _ranks.run = work.run and _ranks.rank is not distinct from work.rank
group by work.run, work.rank, device, stream
order by work.run, work.rank, device, stream
