-- The state of the queue, for metrics.
--
-- Out: unfinished runs, running runs, stored bytes, workers, their slots, and the age in ms of the oldest queued run.

local open, running, bytes, capacity = unpack(call("HMGET", prefix .. "fleet", "open", "running", "bytes", "capacity"))

local oldest = now
local function consider(id)
  oldest = math.min(oldest, id and tonumber(call("HGET", runKey(id), "queuedAt")) or now)
end
-- The tenants that are served last wait longest.
for _, tenant in ipairs(call("ZRANGE", prefix .. "backlog", -1000, -1)) do
  consider(call("ZRANGE", prefix .. "waiting:" .. tenant, 0, 0)[1])
end

local workers = call("ZCARD", prefix .. "workers")
return respond({ open or 0, running or 0, bytes or 0, workers, capacity or 0, decimal(now - oldest) })
