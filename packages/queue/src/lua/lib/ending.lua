-- The ways in which a run ends, or loses its worker.

-- How long a worker has to stop a run and report its logs, before the run is ended without it.
local STOP_GRACE_MS = 400
local MAX_LOSSES = 3
-- A larger outcome is fetched instead, as Redis drops subscribers that fall behind.
local MAX_PUBLISHED_BYTES = 16384

local function endBatchItem(run, succeeded)
  local head, key = run.head, batchKey(run.head.batch)
  if not succeeded then
    call("HSET", key, "failed", 1)
  end
  if call("HINCRBY", key, "open", -1) > 0 then
    return
  end
  local bytes, failed = unpack(call("HMGET", key, "bytes", "failed"))
  count(tenantNamed(run.tenant), "bytes", -bytes)
  call("DEL", key, inputKey(head.batch))
  if head.name then
    nameOutput(head, head.batch, not failed)
  end
end

-- What follows any final state. `message` is what its watchers are told.
local function afterEnding(run, message)
  local head, tenant = run.head, tenantNamed(run.tenant)
  count(tenant, "open", -1)
  count(tenant, "bytes", -run.bytes)
  call("PEXPIRE", runKey(run.id), head.keepMs)
  if run.reach then
    call("PEXPIRE", prefix .. "events:" .. run.id, head.keepMs)
  end
  if head.idempotency then
    call("PEXPIRE", prefix .. "idempotency:" .. head.idempotency, head.keepMs, "NX")
  end
  if head.batch then
    endBatchItem(run, run.state == "succeeded")
  elseif head.name then
    nameOutput(head, run.id, run.state == "succeeded")
  end
  if head.workflow then
    call("SREM", workflowKey(head.workflow, "runs"), run.id)
    closeWorkflowIfIdle(head.workflow, head.workflowTtlMs)
  end
  tellWatchers(run, message)
end

-- Ends a run with the outcome that its worker made. Nothing else of the record is kept.
local function endWithOutcome(run, state, json)
  if run.stop then
    call("ZREM", prefix .. "due", run.id)
  end
  call("DEL", runKey(run.id), inputKey(run.id))
  move(run, state, "v", VERSION, "tenant", run.tenant, "run", json)
  afterEnding(run, #json <= MAX_PUBLISHED_BYTES and run.id .. " " .. json or run.id)
end

local function report(run, what)
  incidents[#incidents + 1] = { run.id, what, run.tenant, run.headText }
end

-- Ends a run for a reason of the queue's. Whoever reads the record puts the reason into words.
local function endFor(run, reason)
  call("ZREM", prefix .. "due", run.id)
  call("HDEL", runKey(run.id), "spec", "input", "sealed", "named")
  call("DEL", inputKey(run.id))
  move(run, reason == "cancelled" and "cancelled" or "failed", "reason", reason, "endedAt", nowText)
  report(run, reason)
  afterEnding(run, run.id)
end

local function expire(run)
  local heardOfLately = call("ZCOUNT", prefix .. "workers", now + LEASE_MS - 3000, "+inf") > 0
  endFor(run, heardOfLately and "workers_busy" or "no_worker")
end

-- Ends a queued run now, and has a running one stopped.
local function stop(run, reason)
  if run.state ~= "running" then
    return endFor(run, reason)
  end
  if run.stop then
    return
  end
  call("HSET", runKey(run.id), "stop", reason)
  call("ZADD", prefix .. "due", whole(now + STOP_GRACE_MS), run.id)
  -- The list is for a worker that misses the message.
  call("RPUSH", prefix .. "stops:" .. workerOf(run), run.id .. " " .. reason)
  tell(workerOf(run), run.id .. " " .. reason)
end

-- Stops some of the runs of a workflow that is over, and leaves it due while there are more.
local function stopWorkflow(workflow, limit)
  local reason, runs = workflowStop(workflow), workflowKey(workflow, "runs")
  local cursor = call("HGET", workflowKey(workflow), "stopCursor") or "0"
  local page = reason and call("SSCAN", runs, cursor, "COUNT", limit) or { "0", {} }
  for _, id in ipairs(page[2]) do
    local run = openRun(id)
    if run then
      stop(run, reason)
    end
  end
  if page[1] == "0" or call("EXISTS", runs) == 0 then
    call("ZREM", prefix .. "due-workflows", workflow)
  else
    call("HSET", workflowKey(workflow), "stopCursor", page[1])
    call("ZADD", prefix .. "due-workflows", now, workflow)
  end
  return #page[2]
end

-- Takes a run from a worker that is gone. One that left in good order is not held against the run.
local function takeBack(run, orderly)
  local calledOut, earlierLosses = unpack(call("HMGET", runKey(run.id), "calledOut", "losses"))
  local losses = (earlierLosses or 0) + (orderly and 0 or 1)
  local reason = run.stop
    or (run.head.workflow and workflowStop(run.head.workflow))
    or (calledOut and not run.head.retrySafe and "called_out")
    or (losses > MAX_LOSSES and "kills_workers")
  if reason then
    return endFor(run, reason)
  end
  run.queuedAt = now
  move(run, "waiting", "losses", losses, "queuedAt", nowText, "lease", "")
  report(run, "repeated")
end

-- Sets what a worker offers the fleet: its slots, and how many of them it could make use of soon.
local function offerCapacity(worker, capacity, appetite)
  local key = prefix .. "worker:" .. worker
  local oldCapacity, oldAppetite = unpack(call("HMGET", key, "capacity", "appetite"))
  if capacity == oldCapacity and appetite == oldAppetite then
    return
  end
  fleet().capacity = fleet().capacity + capacity - (oldCapacity or 0)
  fleet().appetite = fleet().appetite + appetite - (oldAppetite or 0)
  call("HSET", key, "v", VERSION, "capacity", capacity, "appetite", appetite)
end

local function removeWorker(worker, orderly)
  offerCapacity(worker, 0, 0)
  for _, id in ipairs(call("SMEMBERS", prefix .. "held:" .. worker)) do
    local run = openRun(id)
    if run then
      takeBack(run, orderly)
    end
  end
  call("ZREM", prefix .. "workers", worker)
  call("DEL", prefix .. "worker:" .. worker, prefix .. "held:" .. worker, prefix .. "stops:" .. worker)
end

-- A run, if the lease on it is still this one.
local function leasedRun(id, lease)
  local run = openRun(id)
  return run and run.state == "running" and run.lease == lease and run
end
