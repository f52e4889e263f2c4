-- The ways in which a run ends.
-- @include slice
-- @include workflow
-- @include history

-- How long a worker has to stop a run and report its logs, before the run is ended without it.
local STOP_GRACE_MS = 400
-- A larger outcome gets a key of its own, and is fetched and not published: Redis drops subscribers that fall behind.
local MAX_INLINE_BYTES = 16384
-- An outcome holds all that the events do. They are kept beside it only to give readers logs and yields in their order.
local MAX_KEPT_EVENT_BYTES = 65536
local IDEMPOTENCY_BYTES = 300

local function deleteRequest(id)
  call("UNLINK", valueKey(id, "spec"), valueKey(id, "input"), valueKey(id, "sealed"))
end

-- What follows the end of a single run or of a whole batch.
local function endRequest(id, tenant, head, failure, failedItem)
  if head.idempotency then
    call("PEXPIRE", KEY.idempotency .. head.idempotency, head.keepMs)
    chargeFor(tenant, "pinned", IDEMPOTENCY_BYTES + #head.idempotency, head.keepMs)
  end
  if head.name then
    nameOutput(head, id, failure, failedItem)
  end
end

-- Its counts outlast it.
local function endBatch(tenant, head)
  local key = KEY.batch .. head.batch
  local bytes, failure, failedItem, watchers = unpack(call("HMGET", key, "bytes", "failure", "failedItem", "endWatchers"))
  count(tenant, "bytes", -bytes)
  call("HDEL", key, "spec", "input", "sealed", "named", "failure")
  deleteRequest(head.batch)
  call("ZREM", KEY.dueBatches, head.batch)
  call("PEXPIRE", key, head.keepMs)
  chargeFor(tenant, "pinned", RECORD_BYTES, head.keepMs)
  endRequest(head.batch, tenant, head, failure, failedItem)
  tell(watchers, head.batch .. " " .. tenant.name)
end

-- `run` is an item, or a slice of which so many have ended.
local function endItems(run, items, failure, message)
  local batch = batchOf(run.head.batch)
  batch.open, batch[run.state] = batch.open - items, batch[run.state] + items
  if failure and run.head.name and call("HSETNX", batch.key, "failure", failure) == 1 then
    call("HSET", batch.key, "failedItem", string.match(run.id, "%d+$"))
  end
  tell(itemWatchers(batch), message)
  if batch.open == 0 then
    endBatch(tenantNamed(run.tenant), run.head)
  end
end

-- Deletes a run's answers. Its calls are among its events, and are kept on the same terms.
-- Returns how many it made, and the bytes that are kept.
local function endCalls(run)
  local calls, bytes = unpack(call("HMGET", KEY.run .. run.id, "calls", "callBytes"))
  local kept = bytes and tonumber(bytes) <= MAX_KEPT_EVENT_BYTES and bytes + 100 * calls or 0
  call("UNLINK", KEY.answers .. run.id)
  call("PEXPIRE", KEY.calls .. run.id, kept > 0 and run.head.keepMs or 0)
  return calls, kept
end

-- Gives a run its final state, and stores the given fields as all that is left of its record.
--
-- `ending` has: the state; `bytes`, the size of what is kept, and `counter`, what that counts as; `failure`, which later
-- references to a named run are told; and `outcome`, as watchers are told it, if a worker made one.
local function endRun(run, ending, ...)
  local head, tenant, key = run.head, tenantNamed(run.tenant), KEY.run .. run.id
  if run.state ~= "running" or run.stop then
    call("ZREM", KEY.due, run.id)
  end
  local calls, keptCalls = false, 0
  if head.tools then
    calls, keptCalls = endCalls(run)
  end
  call("DEL", key)
  if head.large then
    deleteRequest(run.id)
  end
  count(tenant, "open", -1)
  count(tenant, "bytes", -run.bytes - run.eventBytes)

  local keptEvents = (ending.outcome and run.eventBytes > MAX_KEPT_EVENT_BYTES) and 0 or run.eventBytes
  local charge = chargeFor(tenant, ending.counter, RECORD_BYTES + ending.bytes + keptEvents + keptCalls, head.keepMs)
  move(run, ending.state, "v", VERSION, "tenant", run.tenant, "charge", charge, ...)
  call("PEXPIRE", key, head.keepMs)
  if calls then
    call("HSET", key, "calls", calls)
  end
  if keptEvents > 0 then
    call("HSET", key, "eventBytes", keptEvents)
    call("PEXPIRE", KEY.events .. run.id, head.keepMs)
  elseif run.eventBytes > 0 then
    call("UNLINK", KEY.events .. run.id)
  end

  local message = run.id .. " " .. run.tenant .. (ending.outcome and " " .. ending.outcome or "")
  tell(run.watchers, message)
  if head.batch then
    endItems(run, 1, ending.failure, message)
  else
    endRequest(run.id, tenant, head, ending.failure)
  end
  if head.workflow then
    call("ZREM", KEY.workflowRuns .. head.workflow, run.id)
    settleWorkflow(head.workflow, head.workflowTtlMs)
  end
end

local function report(run, what)
  incidents[#incidents + 1] = { run.id, what, run.tenant, run.head.text }
end

-- Ends a run for a reason of the queue's. Whoever reads the record or the summary puts the reason into words.
local function endFor(run, reason)
  if isSlice(run.id) then
    for _, item in ipairs(split(run)) do
      endFor(item, reason)
    end
    return
  end
  local state = reason == "cancelled" and "cancelled" or "failed"
  local startedAt, attempts = run.state == "running" and run.startedAt or nowText, tostring(run.attempts or 0)
  local ending = { state = state, bytes = #run.head.text, counter = "pinned", failure = "!" .. reason }
  endRun(run, ending, "head", run.head.text, "reason", reason, "attempts", attempts, "acceptedAt", run.acceptedAt, "startedAt", startedAt, "endedAt", nowText)
  if run.head.history then
    local facts = cjson.encode({ run.id, state, run.tenant, run.head.text, reason, attempts, run.acceptedAt, startedAt, nowText })
    recordHistory(run, { facts }, now, math.max(math.floor((now - startedAt) * 1000 + 0.5), 0), 0)
  end
  report(run, reason)
end

local function expire(run)
  if run.declined == "key" or run.declined == "sandbox" then
    return endFor(run, "no_" .. run.declined)
  elseif isFull(tenantNamed(run.tenant)) then
    return endFor(run, "uncollected")
  elseif run.state == "waiting" and math.min(headroom(tenantNamed(run.tenant)), headroom(lineOfRun(run))) <= 0 then
    return endFor(run, "concurrency")
  end
  local heardOfLately = call("ZCOUNT", KEY.workers, now + LEASE_MS - 3000, "+inf") > 0
  endFor(run, heardOfLately and "workers_busy" or "no_worker")
end

-- Why a run may not start or call out, if there is a reason.
local function whyStopped(run)
  local head = run.head
  return run.stop
    or (head.batch and batchOf(head.batch).stopped == 1 and "cancelled")
    or (head.workflow and workflowStop(head.workflow))
end

-- Ends a queued run now, and has a running one stopped.
local function stop(run, reason)
  if run.state ~= "running" or isSlice(run.id) then
    return endFor(run, reason)
  end
  if run.stop then
    return
  end
  call("HSET", KEY.run .. run.id, "stop", reason)
  schedule(KEY.due, now + STOP_GRACE_MS, run.id)
  -- The list is for a worker that misses the message.
  call("RPUSH", KEY.stops .. workerOf(run), run.id .. " " .. reason)
  tell(workerOf(run), run.id .. " " .. reason)
end

-- Stops some of the runs of a workflow that is over, and leaves it due while there are more.
local function stopWorkflow(workflow, limit)
  local key, reason = KEY.workflow .. workflow, workflowStop(workflow)
  local cursor = call("HGET", key, "stopCursor") or "0"
  local page = reason and call("ZSCAN", KEY.workflowRuns .. workflow, cursor, "COUNT", limit) or { "0", {} }
  call("HSET", key, "stopCursor", page[1])
  if page[1] == "0" then
    call("ZREM", KEY.dueWorkflows, workflow)
  else
    schedule(KEY.dueWorkflows, now, workflow)
  end
  for index = 1, #page[2], 2 do
    local run = openItem(page[2][index])
    if run then
      stop(run, reason)
    end
  end
  return #page[2] / 2
end
