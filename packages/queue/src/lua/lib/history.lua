-- The summaries of finished runs, and each tenant's usage by day. Both are written by the script that ends a run, so
-- none is missed or counted twice.
--
-- A summary has a sequence number, which is the time in microseconds and never repeats. It is listed in one index for
-- each way to ask for it: by caller, by tenant, by workflow, and by both, each for its status. A listing or the feed
-- then reads only what it returns, however many summaries there are.
--
-- The summaries that one script writes for the same indexes get consecutive numbers, and are stored and listed as one
-- pack. A pack is named by its last number and, if it has several summaries, a hyphen and how many.
--
-- Failures and cancellations may take half of the history's budget, and successes what those leave. Within each, the
-- tenant that keeps most loses its oldest first.
-- @include memory

local DAY_MS = 86400000
local USAGE_DAYS = 36
local PACK_BYTES = 16384
-- What Redis spends on a pack's place in one index, and on one tenant's usage for a day.
local INDEX_BYTES, USAGE_BYTES = 150, 120

-- `workflow` is empty for a run that has none.
local function indexesOf(status, tenant, workflow)
  local start, caller = KEY.history .. status .. ":", callerOf(tenant)
  if workflow == "" then
    return { start .. caller, start .. tenant }
  end
  return { start .. caller, start .. tenant, start .. caller .. "?" .. workflow, start .. tenant .. "/" .. workflow }
end

local function packBytes(stored, indexes)
  return #stored + (#indexes + 1) * INDEX_BYTES
end

-- A shelf is one tenant's summaries of one status: the unit that is evicted from.
local function countShelf(status, shelf, bytes)
  local pool = status == "succeeded" and "succeeded" or "failed"
  totals()[pool .. "Bytes"] = totals()[pool .. "Bytes"] + bytes
  local size = tonumber(call("ZINCRBY", KEY.historySizes .. pool, whole(bytes), shelf))
  if size <= 0 then
    call("ZREM", KEY.historySizes .. pool, shelf)
    call("ZREM", KEY.dueHistory, shelf)
  elseif size == bytes then
    call("ZADD", KEY.dueHistory, whole(now + totals().historyTtlMs), shelf)
  end
end

-- Drops the oldest packs of a shelf, up to a sequence number and a count. Feed readers that had not got that far
-- learn of it from `history-dropped`.
local function dropSummaries(shelf, upTo, most)
  local status, tenant = string.match(shelf, "^(%S+) (.*)$")
  local packs = call("ZRANGEBYSCORE", indexesOf(status, tenant, "")[2], "-inf", upTo, "LIMIT", 0, most)
  if #packs == 0 then
    return
  end
  local byIndex, freed = {}, 0
  for at, stored in ipairs(call("HMGET", KEY.summaries, unpack(packs))) do
    local indexes = indexesOf(status, tenant, string.match(stored, "^%S*"))
    freed = freed + packBytes(stored, indexes)
    for _, index in ipairs(indexes) do
      append(byIndex, index, packs[at])
    end
  end
  for index, members in pairs(byIndex) do
    call("ZREM", index, unpack(members))
  end
  call("HDEL", KEY.summaries, unpack(packs))
  countShelf(status, shelf, -freed)
  local dropped = KEY.historyDropped .. callerOf(tenant)
  local newest = math.max(tonumber(call("HGET", dropped, "newest")) or 0, (numbersIn(packs[#packs])))
  call("HSET", dropped, "newest", whole(newest), "at", whole(now * 1000))
end

local function evictSummaries()
  local all = totals()
  for _ = 1, 30 do
    local pool = (all.failedBytes > all.historyBudget / 2 and "failed")
      or (all.failedBytes + all.succeededBytes > all.historyBudget and "succeeded")
    if not pool then
      return
    end
    local shelf, bytes = unpack(call("ZRANGE", KEY.historySizes .. pool, -1, -1, "WITHSCORES"))
    -- Several at a time are cheaper, but never a large part of the shelf.
    dropSummaries(shelf, "+inf", math.min(math.ceil(bytes / (8 * PACK_BYTES)), 100))
  end
  nextDue = now
end

-- `growing` has the last of `newPacks` for each set of indexes.
local newPacks, growing, newUsage = {}, {}, {}

-- Takes the summaries of runs that have this one's state, tenant and workflow. `endedAt` is in milliseconds, and the
-- two times are their sums, in whole microseconds.
local function recordHistory(run, summaries, endedAt, runUs, cpuUs)
  local indexes = run.state .. (run.head.workflow or run.tenant)
  for _, summary in ipairs(summaries) do
    local pack = growing[indexes]
    if not pack or #pack == PACK_SUMMARIES or pack.bytes + #summary > PACK_BYTES then
      pack = { status = run.state, tenant = run.tenant, workflow = run.head.workflow or "", bytes = 0 }
      growing[indexes], newPacks[#newPacks + 1] = pack, pack
    end
    pack[#pack + 1], pack.bytes = summary, pack.bytes + #summary
  end

  local name = string.format("%d %s", endedAt / DAY_MS, run.tenant)
  local sums = newUsage[name] or { 0, 0, 0, 0 }
  newUsage[name] = sums
  sums[1], sums[2] = sums[1] + #summaries, sums[2] + (run.state == "failed" and #summaries or 0)
  sums[3], sums[4] = sums[3] + runUs, sums[4] + cpuUs
end

-- It is stored as its workflow's id, a space, and a line for each summary.
local function savePack(pack)
  local all, workflow = totals(), string.match(pack.workflow, "[^/]*$")
  all.lastSummary = math.max(all.lastSummary, math.floor(now * 1000) - 1) + #pack
  pack[1] = workflow .. " " .. pack[1]
  local last, stored = whole(all.lastSummary), table.concat(pack, "\n")
  local name, indexes = #pack > 1 and last .. "-" .. #pack or last, indexesOf(pack.status, pack.tenant, workflow)
  call("HSET", KEY.summaries, name, stored)
  for _, index in ipairs(indexes) do
    call("ZADD", index, last, name)
  end
  countShelf(pack.status, pack.status .. " " .. pack.tenant, packBytes(stored, indexes))
end

-- A tenant's usage for a day is four numbers: runs, failures, and microseconds of running and of CPU. It cannot be
-- dropped, so its bytes are pinned, under a name that is the caller's and no tenant's.
local function saveUsage(day, tenant, sums)
  local caller = callerOf(tenant)
  local key, expiry = KEY.usage .. caller .. ":" .. day, (day + USAGE_DAYS) * DAY_MS
  local stored = call("HGET", key, tenant)
  local runs, failed, runUs, cpuUs = string.match(stored or "0 0 0 0", "^(%d+) (%d+) (%d+) (%d+)$")
  call("HSET", key, tenant, string.format("%d %d %d %d", runs + sums[1], failed + sums[2], runUs + sums[3], cpuUs + sums[4]))
  if not stored then
    call("PEXPIREAT", key, whole(expiry))
    chargeUntil(tenantNamed(caller .. "/#usage"), "pinned", USAGE_BYTES + #tenant, expiry)
  end
end

finalizers[#finalizers + 1] = function()
  if #newPacks == 0 then
    return
  end
  for _, pack in ipairs(newPacks) do
    savePack(pack)
  end
  for name, sums in pairs(newUsage) do
    local day, tenant = string.match(name, "^(%d+) (.*)$")
    saveUsage(day, tenant, sums)
  end
  evictSummaries()
end
