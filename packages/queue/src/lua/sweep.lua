-- Does what is due, on Redis's clock. Every process runs it, so deadlines hold while any of them lives.
--
-- Out: 1 if there is more to do at once.

local LIMIT = 1000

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
  elseif expiresAt(run) <= now then
    expire(run)
  elseif run.state == "offered" then
    -- It is offered again, in its turn. Should its first job still turn up, that does no harm.
    move(run, "waiting")
  else
    call("ZADD", prefix .. "due", whole(expiresAt(run)), id)
  end
end

return respond((#due == LIMIT or stopped >= LIMIT) and 1 or 0)
