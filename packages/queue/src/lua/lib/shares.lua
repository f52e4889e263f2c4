-- The fleet's slots, and each tenant's share of them. Counters are read once and written once in a script.
-- A run holds a slot from when it is offered to BullMQ until it ends.

local USAGE_HALF_LIFE_MS = 30000

local function loadCounters(key, names)
  local counters = { key = key, names = names, stored = call("HMGET", key, unpack(names)) }
  for index, name in ipairs(names) do
    counters[name] = tonumber(counters.stored[index]) or 0
    counters.stored[index] = counters[name]
  end
  return counters
end

-- Returns whether any had changed.
local function saveCounters(counters)
  local fields = {}
  for index, name in ipairs(counters.names) do
    if counters[name] ~= counters.stored[index] then
      fields[#fields + 1] = name
      fields[#fields + 1] = counters[name]
    end
  end
  return #fields > 0 and call("HSET", counters.key, "v", VERSION, unpack(fields))
end

local loadedFleet
local function fleet()
  loadedFleet = loadedFleet or loadCounters(prefix .. "fleet", { "capacity", "appetite", "slots", "running", "open", "bytes" })
  return loadedFleet
end

local tenants, unranked = {}, {}
local function tenantNamed(name)
  local tenant = tenants[name]
  if not tenant then
    tenant = loadCounters(prefix .. "tenant:" .. name, { "open", "bytes", "slots", "waiting", "usage" })
    tenant.name, tenant.waitingKey, tenant.ranked = name, prefix .. "waiting:" .. name, tenant.waiting > 0
    tenants[name] = tenant
  end
  unranked[name] = tenant
  return tenant
end

-- Adds to a counter of both the tenant and the fleet.
local function count(tenant, counter, amount)
  tenant[counter] = tenant[counter] + amount
  fleet()[counter] = fleet()[counter] + amount
end

-- Usage is worker-milliseconds that halve with time. Kept as log2(usage) + time / half-life, it needs no
-- updating to stay comparable between tenants.
local function charge(tenant, ms)
  local halfLives = now / USAGE_HALF_LIFE_MS
  tenant.usage = math.log(2 ^ (tenant.usage - halfLives) + math.max(ms, 0.001)) / math.log(2) + halfLives
end

-- The next free slot goes to the tenant that holds fewest, since equal slots are equal worker-seconds
-- however long each run takes. Between equals it goes to the one that has used less.
local function rankTenants()
  for name, tenant in pairs(unranked) do
    if tenant.waiting > 0 then
      call("ZADD", prefix .. "backlog", tenant.slots * 1e9 + tenant.usage, name)
    elseif tenant.ranked then
      call("ZREM", prefix .. "backlog", name)
    end
    tenant.ranked = tenant.waiting > 0
  end
  unranked = {}
end

-- How many more slots a tenant may have. Nothing can be pre-empted, so the last few slots are kept
-- for tenants that hold almost none. Those also need not wait for the workers' appetite.
local function roomFor(tenant)
  local all = fleet()
  local reserve = math.ceil(all.capacity / 64)
  local shared = math.min(all.capacity - reserve, all.appetite) - all.slots
  local reserved = math.min(math.ceil(reserve / 4) - tenant.slots, all.capacity - all.slots)
  return math.max(shared, reserved, 0)
end

local function saveShares()
  rankTenants()
  for _, tenant in pairs(tenants) do
    local changed = saveCounters(tenant)
    if changed and tenant.open > 0 then
      call("PERSIST", tenant.key)
    elseif changed then
      call("PEXPIRE", tenant.key, USAGE_HALF_LIFE_MS)
    end
  end
  if loadedFleet then
    saveCounters(loadedFleet)
  end
end
