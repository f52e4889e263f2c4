-- The counters of the partition and of each tenant. A script reads each hash once, changes a table, and writes back
-- what has changed when it ends, however many runs it has dealt with.
-- @include base

local TOTALS = {
  "v", "capacity", "prefetch", "reserve", "slots", "running", "open", "bytes", "readyTenants", "heldBack",
  "pinned", "overdraft", "received", "succeededBytes", "failedBytes", "lastSummary",
  "queueBudget", "keptBudget", "historyBudget", "historyTtlMs",
}
local TENANT = {
  "open", "bytes", "slots", "waiting", "usage", "concurrency", "ready", "readyLines", "turns", "heldBack", "heldBackInLines",
  "pinned", "overdraft", "received", "fullUntil", "holding",
}

-- An idle tenant's recent use of the workers is remembered for this long.
local USAGE_HALF_LIFE_MS = 30000

local function loadCounters(key, names)
  local stored = call("HMGET", key, unpack(names))
  local counters = { key = key, names = names, stored = stored }
  for index = 1, #names do
    local value = stored[index] and tonumber(stored[index]) or 0
    stored[index], counters[names[index]] = value, value
  end
  return counters
end

-- Returns whether any had changed.
local function saveCounters(counters)
  local fields, names, stored = {}, counters.names, counters.stored
  for index = 1, #names do
    local name = names[index]
    if counters[name] ~= stored[index] then
      fields[#fields + 1] = name
      fields[#fields + 1] = counters[name]
    end
  end
  return #fields > 0 and call("HSET", counters.key, unpack(fields))
end

local loadedTotals
local function totals()
  if not loadedTotals then
    loadedTotals = loadCounters(KEY.totals, TOTALS)
    if loadedTotals.v > tonumber(VERSION) then
      error("Redis holds format version " .. loadedTotals.v .. ", from a later release of fnq.")
    end
    loadedTotals.v = tonumber(VERSION)
  end
  return loadedTotals
end

local function isIdle(tenant)
  return tenant.open == 0 and tenant.bytes == 0 and tenant.pinned == 0 and tenant.overdraft == 0 and tenant.received == 0
end

-- `touchedTenants` are those whose place in the backlog may have changed.
local tenants, touchedTenants = {}, {}
local function tenantNamed(name)
  local tenant = tenants[name]
  if not tenant then
    tenant = loadCounters(KEY.tenant .. name, TENANT)
    tenant.name, tenant.wasIdle, tenant.hadReceived = name, isIdle(tenant), tenant.received
    tenants[name] = tenant
  end
  touchedTenants[name] = tenant
  return tenant
end

-- Adds to a counter of both the tenant and the partition.
local function count(tenant, counter, amount)
  local all = totals()
  tenant[counter] = tenant[counter] + amount
  all[counter] = all[counter] + amount
end

finalizers[#finalizers + 1] = function()
  for _, tenant in pairs(tenants) do
    local changed = saveCounters(tenant)
    if changed and isIdle(tenant) then
      call("PEXPIRE", tenant.key, USAGE_HALF_LIFE_MS)
    elseif changed and tenant.wasIdle then
      call("PERSIST", tenant.key)
    end
  end
  if loadedTotals then
    saveCounters(loadedTotals)
    partitionState = { loadedTotals.readyTenants, loadedTotals.open, loadedTotals.bytes }
  end
end
