-- Whether there is room for a request. ARGV[1] is the API's limits, as JSON.
-- @include memory

local limits = cjson.decode(ARGV[1])

-- The API works the budgets out, and they are stored for the scripts that workers call.
for _, name in ipairs({ "queueBudget", "keptBudget", "historyBudget", "historyTtlMs" }) do
  totals()[name] = limits[name]
end

-- The answer to give, unless there is room.
local function refusalFor(tenant, runs, bytes)
  local all, cost = totals(), bytes + runs * OPEN_RUN_BYTES
  if all.queueBudget > 0 and cost > all.queueBudget * (1 - RESERVE) then
    return "too-large"
  end
  local exceeded = (all.open + runs > limits.MAX_QUEUED_RUNS and "MAX_QUEUED_RUNS")
    or (tenant.open + runs > limits.MAX_QUEUED_RUNS_PER_TENANT and "MAX_QUEUED_RUNS_PER_TENANT")
    or (all.bytes + bytes > limits.MAX_QUEUED_BYTES and "MAX_QUEUED_BYTES")
    or (tenant.bytes + bytes > limits.MAX_QUEUED_BYTES_PER_TENANT and "MAX_QUEUED_BYTES_PER_TENANT")
    or (not hasQueueRoom(tenant, cost) and "maxmemory")
    or (isFull(tenant) and "MAX_KEPT_BYTES")
  return exceeded and "full " .. exceeded
end
