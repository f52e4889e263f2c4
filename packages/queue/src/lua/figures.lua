-- The state of the partition, for metrics.
--
-- Out: names and values, in turn.
-- @include memory

local all = totals()

-- The tenants that are served last wait longest, and so do throttled lines.
local oldest = now
local function consider(line)
  local id = call("ZRANGE", KEY.waiting .. line, 0, 0)[1]
  local times = id and call("HMGET", KEY.run .. id, "queuedAt", "acceptedAt") or {}
  oldest = math.min(oldest, tonumber(times[1] or times[2]) or now)
end
for _, tenant in ipairs(call("ZRANGE", KEY.backlog, -300, -1)) do
  for _, name in ipairs(call("ZRANGE", KEY.lines .. tenant, -3, -1)) do
    consider(tenant .. " " .. name)
  end
end
for _, line in ipairs(call("ZRANGE", KEY.paused, 0, 300)) do
  consider(line)
end

local workers, sandboxes, slots = call("ZRANGE", KEY.workers, 0, -1), 0, 0
for _, worker in ipairs(workers) do
  local sandbox, concurrency = unpack(call("HMGET", KEY.worker .. worker, "sandbox", "concurrency"))
  sandboxes, slots = sandboxes + (sandbox or 0), slots + (concurrency or 0)
end
return respond({
  "open", all.open, "running", all.running, "heldBack", all.heldBack, "bytes", all.bytes, "workers", #workers, "sandboxWorkers", sandboxes, "slots", slots,
  "oldestQueuedMs", math.floor(now - oldest), "queueUsed", queuedBytes(all), "queueBudget", all.queueBudget,
  "pinned", pinnedBytes(all), "received", all.received, "keptBudget", all.keptBudget,
  "historyUsed", all.succeededBytes + all.failedBytes, "historyBudget", all.historyBudget,
})
