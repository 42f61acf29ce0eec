-- A host API call that is not an op.
--
-- @rows events
-- @everyday name, start, dur, step, thread, line
-- @column blocking boolean  Whether the host waits for the device in it.
select * from _events where kind = 'call'
