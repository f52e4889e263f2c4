-- Redis's memory, and each tenant's share of it. There are two budgets.
--
-- The queue's budget holds unfinished runs, which the counter `bytes` measures. The kept budget holds what outlasts
-- a run, under three counters:
--
--   pinned     Outcomes that nobody has received, workflows, named outputs and idempotency keys. None may be dropped.
--   overdraft  Outcomes that were stored past the tenant's share, because a caller was waiting for them.
--   received   Outcomes that a caller has had. They stay while there is room, and count against nobody's share.
--
-- A tenant may hold as much of a budget as is still free, less a reserve for tenants that hold almost nothing. One
-- heavy tenant settles at about half, two at a third each, and there is always room for the next.
-- @include counters

local RESERVE, SMALL_SHARE = 1 / 8, 1 / 256

-- What Redis spends on a record, beside the text in it.
local OPEN_RUN_BYTES, RECORD_BYTES = 1200, 600

local function shareOf(budget, free, spare)
  if budget == 0 then
    return math.huge
  end
  return math.max(free - budget * RESERVE, math.min(free + spare, budget * SMALL_SHARE))
end

local function queuedBytes(counters)
  return counters.bytes + counters.open * OPEN_RUN_BYTES
end

local function pinnedBytes(counters)
  return counters.pinned + counters.overdraft
end

local function hasQueueRoom(tenant, bytes)
  local all = totals()
  return queuedBytes(tenant) + bytes <= shareOf(all.queueBudget, all.queueBudget - queuedBytes(all), 0)
end

-- A backlog that is cancelled or expires becomes pinned outcomes all at once, and can overrun the kept budget. It
-- frees as much of the queue's, so small tenants may draw on that.
local function keptShare()
  local all = totals()
  return shareOf(all.keptBudget, all.keptBudget - pinnedBytes(all), math.max(all.queueBudget - queuedBytes(all), 0))
end

-- Whether the tenant must collect some outcomes before it may make more. `fullUntil` is set while a worker holds one
-- that does not fit.
local function isFull(tenant)
  return tenant.fullUntil > now or pinnedBytes(tenant) > keptShare()
end

-- Redis deletes an expired key without a word, so the bytes that will expire are noted beforehand, and the sweep takes
-- them off the counters. Times are rounded up, which leaves a tenant a few dozen notes however many keys it has.
local expiring = {}

local function noteExpiry(tenant, counter, bytes, at)
  local name = string.format("%d %s %s", at, counter, tenant.name)
  expiring[name] = (expiring[name] or 0) + bytes
end

local function expiryOf(ttlMs)
  local step = 2 ^ math.ceil(math.log(math.max(ttlMs / 32, 500)) / math.log(2))
  return math.ceil((now + ttlMs) / step) * step
end

-- Counts bytes until `at`, which comes from `expiryOf`.
local function chargeUntil(tenant, counter, bytes, at)
  count(tenant, counter, bytes)
  noteExpiry(tenant, counter, bytes, at)
end

-- Undoes a charge, unless its time has come and the sweep has it.
local function refund(tenant, counter, bytes, at)
  if at > now then
    chargeUntil(tenant, counter, -bytes, at)
  end
end

-- Counts bytes for a time. Returns the charge as text: its counter, its bytes and its end.
local function chargeFor(tenant, counter, bytes, ttlMs)
  local at = expiryOf(ttlMs)
  chargeUntil(tenant, counter, bytes, at)
  return string.format("%s %d %d", counter, bytes, at)
end

-- A large value is written by a command of its own, before the script that makes use of it. Room is reserved first,
-- and lapses together with the value if that script never comes.
local STAGED_MS = 60000

local function reserve(tenant, counter, bytes)
  return chargeFor(tenant, counter, bytes, STAGED_MS)
end

-- The counter, the bytes and the end of what `chargeFor` gave.
local function parseCharge(charge)
  local counter, bytes, at = string.match(charge, "^(%S+) (%S+) (%S+)$")
  return counter, tonumber(bytes), tonumber(at)
end

-- Refunds that. Returns its counter and its bytes.
local function endCharge(tenant, charge)
  local counter, bytes, at = parseCharge(charge)
  refund(tenant, counter, bytes, at)
  return counter, bytes
end

local function keptKeysOf(id)
  return { KEY.run .. id, valueKey(id, "outcome"), KEY.events .. id, KEY.calls .. id }
end

local function saveKeeper(tenant)
  if tenant.received ~= tenant.hadReceived then
    tenant.hadReceived = tenant.received
    if tenant.received > 0 then
      call("ZADD", KEY.keepers, tenant.received, tenant.name)
    else
      call("ZREM", KEY.keepers, tenant.name)
    end
  end
end

-- Drops received outcomes of the tenant that keeps most, while the kept budget is overrun. The sweep goes on with it
-- if there are many.
local function evictOutcomes()
  local all = totals()
  local function excess()
    return pinnedBytes(all) + all.received - all.keptBudget
  end
  local runs = 0
  while runs < 2000 do
    local name = excess() > 0 and call("ZRANGE", KEY.keepers, -1, -1)[1]
    local oldest = name and call("ZRANGE", KEY.received .. name, 0, 49, "WITHSCORES")
    if not oldest or #oldest == 0 then
      return
    end
    local tenant, dropped = tenantNamed(name), 0
    for index = 1, #oldest, 2 do
      local ids, bytes = string.match(oldest[index], "^%d+ (%S+) (%d+)$")
      refund(tenant, "received", tonumber(bytes), tonumber(oldest[index + 1]))
      for id in string.gmatch(ids, "[^,]+") do
        call("UNLINK", unpack(keptKeysOf(id)))
        runs = runs + 1
      end
      dropped = dropped + 1
      -- A little more than is needed, so that the next few scripts need not evict.
      if excess() <= -math.min(all.keptBudget / 1000, 50000) then
        break
      end
    end
    call("ZREMRANGEBYRANK", KEY.received .. name, 0, dropped - 1)
    saveKeeper(tenant)
  end
  nextDue = now
end

finalizers[#finalizers + 1] = function()
  for _, tenant in pairs(tenants) do
    saveKeeper(tenant)
  end
  if loadedTotals and loadedTotals.keptBudget > 0 then
    evictOutcomes()
  end
  for name, bytes in pairs(expiring) do
    if bytes ~= 0 and call("HINCRBY", KEY.expiring, name, whole(bytes)) == bytes then
      call("ZADD", KEY.expiries, string.match(name, "^%d+"), name)
    end
  end
end
