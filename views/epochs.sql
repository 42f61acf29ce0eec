-- One epoch of a training loop.
--
-- @rows events
-- @everyday number, start, dur, line
select * from _events where kind = 'epoch'
