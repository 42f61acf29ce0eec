-- One step of a training or inference loop.
--
-- @rows events
-- @everyday epoch, number, start, dur, line
-- @column idle duration  The part of it with no device work.
select * from _events where kind = 'step'
