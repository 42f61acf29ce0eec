-- A compilation, or a look-up of one in the compiler's cache.
--
-- @rows events
-- @needs compiles
-- @everyday name, cache, start, dur, epoch, step, line
-- @column cache text(hit|miss)  Whether the result was found in the cache.
select * from _events where kind = 'compile'
