-- Does what is due, on Redis's clock. Every process runs it, so deadlines hold while any of them lives.
--
-- In:  the key of BullMQ's list of waiting jobs.
-- Out: 1 if there is more to do at once.

local LIMIT = 1000
local REOFFER_AFTER_MS = 2000

local function dueIn(key, by)
  return call("ZRANGEBYSCORE", prefix .. key, "-inf", by, "LIMIT", 0, LIMIT)
end

-- After a gap in the sweeps, Redis itself was away, and no worker could have renewed its lease.
local sweptAt = tonumber(call("GET", prefix .. "swept-at")) or 0
if now - sweptAt > 3000 then
  for _, worker in ipairs(dueIn("workers", now + LEASE_MS / 2)) do
    call("ZADD", prefix .. "workers", now + LEASE_MS / 2, worker)
  end
end
if now - sweptAt > 1000 then
  call("SET", prefix .. "swept-at", now, "PX", 60000)
end
for _, worker in ipairs(dueIn("workers", now)) do
  removeWorker(worker, false)
end

local stopped = 0
for _, workflow in ipairs(dueIn("due-workflows", now)) do
  stopped = stopped + (stopped < LIMIT and stopWorkflow(workflow, LIMIT) or 0)
end

local due = dueIn("due", now)
for _, id in ipairs(due) do
  local run = openRun(id)
  if not run then
    call("ZREM", prefix .. "due", id)
  elseif run.stop then
    endFor(run, run.stop)
  elseif expiresAt(run) > now then
    call("ZADD", prefix .. "due", expiresAt(run), id)
  else
    expire(run)
  end
end

-- A process that died between storing a run and adding its job left the run with none. A second job does no harm.
if call("LLEN", ARGV[1]) == 0 then
  for _, id in ipairs(dueIn("offered", now - REOFFER_AFTER_MS)) do
    if call("EXISTS", runKey(id)) == 1 then
      call("ZADD", prefix .. "offered", now, id)
      offered[#offered + 1] = id
    else
      call("ZREM", prefix .. "offered", id)
    end
  end
end

return respond((#due == LIMIT or stopped >= LIMIT) and 1 or 0)
