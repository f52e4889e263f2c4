-- Reads a batch's counts, and can have a process told of its changes from now on.
--
-- In:  the caller, the batch's id, the process's inbox, and what to watch: "", "items" or "end".
-- Out: 0 unless it is this caller's, or else total, unfinished, running, succeeded, failed and cancelled.
-- @include batch

local key = KEY.batch .. ARGV[2]
local tenant, total = unpack(call("HMGET", key, "tenant", "total"))
if not tenant or callerOf(tenant) ~= ARGV[1] then
  return respond()
end
local batch, field = batchOf(ARGV[2]), ({ items = "watchers", ["end"] = "endWatchers" })[ARGV[4]]
if field and batch.open > 0 then
  addWatcher(key, field, call("HGET", key, field), ARGV[3])
end
return respond({ tonumber(total), batch.open, batch.running, batch.succeeded, batch.failed, batch.cancelled })
