-- A kernel that ran on a device.
--
-- @rows events
-- @everyday name, start, dur, step, device, stream
select * from _events where kind = 'kernel'
