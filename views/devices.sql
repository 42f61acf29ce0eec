-- One device of one rank, with where its time went. Work that overlaps counts once.
--
-- @kept
-- @needs kernels
-- @everyday device, span, busy, idle, compute, comm, exposed_comm, copy
-- @quantity busy
-- @measures sum(busy), sum(idle), sum(compute), sum(exposed_comm)
-- @column id        integer   Its identity.
-- @column run       integer   The run that it belongs to.
-- @column rank      integer   The rank of the job that recorded it.
-- @column device    integer   The log's number for it.
-- @column span      duration  From the start of its first kernel or copy to the end of its last.
-- @column busy      duration  The time in which any kernel or copy ran.
-- @column idle      duration  The rest of the span.
-- @column compute   duration  The time in which a kernel ran that is not `communication`.
-- @column comm      duration  The time in which `communication` ran.
-- @column exposed_comm duration  The part of `comm` that is not hidden under compute.
-- @column copy      duration  The time in which a memcpy or memset ran.

-- Each start and end changes how much work of its sort is running. That holds until the next change.
with work as (
    select
        run, rank, device, start, "end",
        if(id in (select id from communication), 'comm', if(kind = 'copy', 'copy', 'compute')) as sort
    from events
    where kind in ('kernel', 'copy') and "end" is not null
),
changes as (select run, rank, device, sort, unnest([start, "end"]) as moment, unnest([1, -1]) as change from work),
stretches as (
    select
        run, rank, device,
        coalesce(lead(moment) over so_far - moment, 0) as length,
        sum(if(sort = 'compute', change, 0)) over so_far > 0 as computing,
        sum(if(sort = 'comm', change, 0)) over so_far > 0 as communicating,
        sum(if(sort = 'copy', change, 0)) over so_far > 0 as copying
    from changes
    window so_far as (partition by run, rank, device order by moment rows unbounded preceding)
)
select
    run, rank, device,
    sum(length)::bigint as span,
    sum(if(computing or communicating or copying, length, 0))::bigint as busy,
    span - busy as idle,
    sum(if(computing, length, 0))::bigint as compute,
    sum(if(communicating, length, 0))::bigint as comm,
    sum(if(communicating and not computing, length, 0))::bigint as exposed_comm,
    sum(if(copying, length, 0))::bigint as copy
from stretches
group by run, rank, device
order by run, rank, device
