-- Work that exchanges data with other ranks: a kernel, or one of Gloo's operations on the host.
--
-- `let communication = kernels where name ~ "..."` changes what `devices`, `collectives` and `findings` count.
--
-- @rows events
-- @kept
-- @adjustable
-- @everyday name, start, dur, step, device, stream
with known as (
    select name
    from (select distinct name from events where kind = 'kernel')
    where regexp_matches(
        name,
        '[nrh]ccl|msccl|(nv|roc)shmem|deep_?ep|dpsk::ep|cross_device_reduce|userbuffers'
        || '|all_?reduce|all_?gather|reduce_?scatter|all_?(to|2)_?all',
        'i'
    )
    -- torch.compile names a fused kernel after every op that it prepares data for.
    and not starts_with(name, 'triton_')
)
select id
from events
where kind = 'kernel' and (name in (from known) or contains(args, '"Collective name"'))
    or kind in ('annotation', 'op') and starts_with(name, 'gloo:')
order by id
