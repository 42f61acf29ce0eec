-- A memcpy or memset on a device.
--
-- @rows events
-- @needs kernels
-- @everyday name, start, dur, bytes, direction, step, device, stream
-- @column bytes     size  How much it moved or set.
-- @column direction text  HtoD, DtoH, DtoD, HtoH, PtoP or memset.
select * from _events where kind = 'copy'
