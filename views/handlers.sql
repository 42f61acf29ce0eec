-- One call of a training loop's event handler, named after its event.
--
-- @rows events
-- @everyday name, number, status, start, dur, epoch, line
select * from _events where kind = 'handler'
