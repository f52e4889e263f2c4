-- Does what is due, on Redis's clock. Every process runs it, so deadlines hold while any of them lives.
-- @include workers

local LIMIT = 500

-- Calls `handle` for what is due in a sorted set, and notes when the next will be. It may return how much work it was.
local function sweepSet(key, handle)
  local first = tonumber(call("ZRANGE", key, 0, 0, "WITHSCORES")[2])
  if first and first <= now then
    local work = 0
    for _, member in ipairs(call("ZRANGEBYSCORE", key, "-inf", nowText, "LIMIT", 0, LIMIT)) do
      work = work + (work < LIMIT and handle(member) or 1)
    end
    first = tonumber(call("ZRANGE", key, 0, 0, "WITHSCORES")[2])
  end
  nextDue = math.min(nextDue, first or nextDue)
end

-- After a gap in the sweeps, Redis itself was away, and no worker could have renewed its lease.
totals()
local sweptAt = tonumber(call("HGET", KEY.totals, "sweptAt")) or 0
if now - sweptAt > 3000 then
  for _, worker in ipairs(call("ZRANGEBYSCORE", KEY.workers, "-inf", now + LEASE_MS / 2)) do
    call("ZADD", KEY.workers, whole(now + LEASE_MS / 2), worker)
  end
end
if now - sweptAt > 500 then
  call("HSET", KEY.totals, "sweptAt", nowText)
end

sweepSet(KEY.workers, function(worker)
  removeWorker(worker, false)
end)

sweepSet(KEY.dueWorkflows, function(workflow)
  if call("EXISTS", KEY.workflowRuns .. workflow) == 1 then
    return stopWorkflow(workflow, LIMIT)
  end
  deleteWorkflow(workflow)
end)

sweepSet(KEY.due, function(id)
  local run, isLater = openRun(id)
  if isLater then
    -- It stays due for the release that wrote it, behind what this one can do.
    call("ZADD", KEY.due, whole(now + 1000), id)
  elseif not run then
    call("ZREM", KEY.due, id)
  elseif run.stop then
    endFor(run, run.stop)
  elseif run.state == "running" then
    -- A process of an earlier release has removed its worker.
    call("ZREM", KEY.due, id)
    takeBack(run, false)
  elseif expiresAt(run) <= now then
    expire(run)
  elseif run.state == "dispatched" then
    -- It is dispatched again, in its turn. Should its first job still turn up, that does no harm.
    move(run, "waiting")
  else
    schedule(KEY.due, expiresAt(run), id)
  end
  return run and run.runs
end)

local function renew(id, tenant, ttlMs)
  local charge = call("HGET", KEY.run .. id, "charge")
  if charge then
    local counter, bytes = endCharge(tenant, charge)
    call("HSET", KEY.run .. id, "charge", chargeFor(tenant, counter, bytes, ttlMs))
    for _, key in ipairs(keptKeysOf(id)) do
      call("PEXPIRE", key, whole(ttlMs))
    end
  end
end

-- A batch can take longer than an outcome is kept. Until it ends, those that nobody has received get more time.
sweepSet(KEY.dueBatches, function(batch)
  local name, total, keepMs, first = unpack(call("HMGET", KEY.batch .. batch, "tenant", "total", "keepMs", "renewedTo"))
  local last, ttlMs = math.min((first or 0) + LIMIT, tonumber(total)), math.ceil(keepMs * 1.5)
  for index = tonumber(first) or 0, last - 1 do
    renew(batch .. "-" .. index, tenantNamed(name), ttlMs)
    if index % SLICE_ITEMS == 0 then
      renew(batch .. "-" .. index .. "+", tenantNamed(name), ttlMs)
    end
  end
  local isDone = last == tonumber(total)
  call("HSET", KEY.batch .. batch, "renewedTo", isDone and 0 or last)
  schedule(KEY.dueBatches, isDone and now + math.max(keepMs / 2, 100) or now, batch)
  return LIMIT / 2
end)

-- A paused tenant is simply ranked again. A throttled line gets a wider window.
sweepSet(KEY.paused, function(member)
  call("ZREM", KEY.paused, member)
  local name, lineName = string.match(member, "^(%S+) ?(.*)$")
  local line = lineName ~= "" and lineOf(tenantNamed(name), lineName)
  tenantNamed(name)
  if line and line.step > 0 and line.waiting > 0 and line.step < 1e6 then
    line.window, line.step = line.window + line.step, line.step * 4
    schedule(KEY.paused, now + 100, member)
  elseif line then
    line.step = 0
  end
end)

sweepSet(KEY.expiries, function(note)
  local at, counter, name = string.match(note, "^(%d+) (%S+) (.*)$")
  count(tenantNamed(name), counter, -(call("HGET", KEY.expiring, note) or 0))
  call("HDEL", KEY.expiring, note)
  call("ZREM", KEY.expiries, note)
  return counter == "received" and 1 + call("ZREMRANGEBYSCORE", KEY.received .. name, "-inf", at) / 50
end)

sweepSet(KEY.dueHistory, function(shelf)
  local ttlMs, status, tenant = totals().historyTtlMs, string.match(shelf, "^(%S+) (.*)$")
  dropSummaries(shelf, whole((now - ttlMs) * 1000), 100)
  local oldest = call("ZRANGE", indexesOf(status, tenant, "")[2], 0, 0, "WITHSCORES")[2]
  if oldest then
    -- A little late, so that a busy tenant's go many at a time.
    schedule(KEY.dueHistory, oldest / 1000 + ttlMs + (oldest / 1000 + ttlMs > now and ttlMs / 1000 or 0), shelf)
  end
  return 50
end)

if totals().historyBudget > 0 then
  evictSummaries()
end
return respond()
