-- The state machine of a run. `move` is the only thing that changes a state, and a script is atomic,
-- so the first final state wins.
--
--   new ──▶ waiting ──▶ dispatched ──▶ running ──▶ succeeded
--              ▲          │    ▲          │
--              ├──────────┘    └──────────┤        any state that is not final ──▶ failed, cancelled
--              │ nobody         declined; │
--              │ claimed it   try another │
--              └──────────────────────────┘
--          its worker is lost, or all decline it
--
-- waiting:    in one of its tenant's lines, which a new run skips when a slot is free.
-- dispatched: holds a slot, and its id is on BullMQ.
-- running:    leased to a worker.
--
-- A slice has the same states until it is split.
-- @include shares
-- @include batch

-- A process that died between storing a run and adding its job left the run with none, so it is dispatched again.
local REDISPATCH_MS = 2000

local NEXT_STATES = {
  new = { waiting = true, dispatched = true, failed = true, cancelled = true },
  waiting = { dispatched = true, failed = true, cancelled = true, split = true },
  dispatched = { waiting = true, running = true, failed = true, cancelled = true, split = true },
  running = { waiting = true, dispatched = true, succeeded = true, failed = true, cancelled = true, split = true },
}
local HOLDS_SLOT = { dispatched = true, running = true }

-- A head keeps the JSON that it came from as `text`.
local heads = {}
local function decodeHead(text)
  if not heads[text] then
    heads[text] = cjson.decode(text)
    heads[text].text = text
  end
  return heads[text]
end

-- A slice that is not full says how many runs it has.
local function runsIn(id)
  return isSlice(id) and (tonumber(call("HGET", KEY.run .. id, "runs")) or SLICE_ITEMS) or 1
end

-- A run that has not ended. A record from a later release is left for that release: the second value is then true.
local function openRun(id)
  local version, state, tenant, head, line, bytes, watchers, acceptedAt, queuedAt, lease, startedAt, attempts, stop, eventBytes, declined, holding =
    unpack(call("HMGET", KEY.run .. id, "v", "state", "tenant", "head", "line", "bytes", "watchers", "acceptedAt", "queuedAt", "lease", "startedAt", "attempts", "stop", "eventBytes", "declined", "holding"))
  if version ~= VERSION or not NEXT_STATES[state] then
    return nil, version and version ~= VERSION
  end
  return {
    id = id, state = state, tenant = tenant, head = decodeHead(head), line = line, bytes = bytes,
    watchers = watchers, acceptedAt = acceptedAt, queuedAt = queuedAt or acceptedAt, lease = lease, startedAt = startedAt,
    attempts = attempts, stop = stop, eventBytes = tonumber(eventBytes) or 0, declined = declined, holding = holding,
    runs = runsIn(id),
  }
end

-- A run, if the lease on it is still this one.
local function leasedRun(id, lease)
  local run = openRun(id)
  return run and run.state == "running" and run.lease == lease and run
end

-- A lease is a worker's id, a slash, and the number of the claim.
local function workerOf(run)
  return string.match(run.lease, "^[^/]*")
end

-- When a queued run's time to live ends. An item's counts from the last progress of its batch.
local function expiresAt(run)
  local batch = run.head.batch and batchOf(run.head.batch)
  return math.max(tonumber(run.queuedAt), batch and batch.progressAt or 0) + run.head.ttlMs
end

local function lineOfRun(run)
  return lineOf(tenantNamed(run.tenant), run.line)
end

local function countWaiting(line, amount)
  line.waiting, line.tenant.waiting = line.waiting + amount, line.tenant.waiting + amount
end

local function countSlots(line, amount)
  line.slots = line.slots + amount
  count(line.tenant, "slots", amount)
end

-- Runs whose workers are holding their outcomes, for want of room: see outcome-room.lua.
local function countHolding(line, amount)
  line.holding, line.tenant.holding = line.holding + amount, line.tenant.holding + amount
end

local function countRunning(run, amount)
  totals().running = totals().running + amount
  if run.head.batch then
    local batch = batchOf(run.head.batch)
    batch.running = batch.running + amount
  end
end

local LEAVE = {
  waiting = function(run)
    local line = lineOfRun(run)
    call("ZREM", line.waitingKey, run.id)
    countWaiting(line, -run.runs)
  end,
  running = function(run)
    call("HDEL", KEY.leases .. workerOf(run), run.id)
    countRunning(run, -1)
    if run.holding then
      call("HDEL", KEY.run .. run.id, "holding")
      countHolding(lineOfRun(run), -1)
    end
    addUsage(tenantNamed(run.tenant), now - run.startedAt)
  end,
}

local ENTER = {
  waiting = function(run)
    local line = lineOfRun(run)
    -- A place in a line is a time in microseconds.
    call("ZADD", line.waitingKey, whole(run.position or run.acceptedAt * 1000), run.id)
    schedule(KEY.due, expiresAt(run), run.id)
    countWaiting(line, run.runs)
  end,
  dispatched = function(run)
    -- A run that comes from a line is already due at the end of its TTL.
    local at = math.min(now + REDISPATCH_MS, run.head and expiresAt(run) or math.huge)
    nextDue = math.min(nextDue, at)
    call("ZADD", KEY.due, "LT", whole(at), run.id)
    dispatched[#dispatched + 1] = run.id
  end,
  running = function(run)
    call("HSET", KEY.leases .. workerOf(run), run.id, run.lease)
    call("ZREM", KEY.due, run.id)
    countRunning(run, 1)
  end,
}

-- Changes a run's state, and stores the given fields with it.
local function move(run, state, ...)
  if not NEXT_STATES[run.state][state] then
    error("a run cannot go from " .. run.state .. " to " .. state)
  end
  if LEAVE[run.state] then
    LEAVE[run.state](run)
  end
  if HOLDS_SLOT[run.state] ~= HOLDS_SLOT[state] then
    countSlots(lineOfRun(run), HOLDS_SLOT[state] and 1 or -1)
  end
  run.state = state
  if ENTER[state] then
    ENTER[state](run)
  end
  call("HSET", KEY.run .. run.id, "state", state, ...)
end

-- A run that has yet to be stored. `like` has its tenant, head and line, and when it was accepted.
local function newRun(id, like, bytes, queuedAt)
  return {
    id = id, state = "new", tenant = like.tenant, head = like.head, line = like.line, bytes = bytes,
    acceptedAt = like.acceptedAt, queuedAt = queuedAt, eventBytes = 0, position = false, watchers = false, runs = 1,
  }
end

-- Makes a new run's record, with the given fields too.
local function store(run, state, ...)
  count(tenantNamed(run.tenant), "bytes", run.bytes)
  move(run, state, "v", VERSION, "tenant", run.tenant, "head", run.head.text, "line", run.line, "bytes", whole(run.bytes), "acceptedAt", run.acceptedAt, ...)
  if run.runs > 1 and run.runs < SLICE_ITEMS then
    call("HSET", KEY.run .. run.id, "runs", run.runs)
  end
end

-- Whatever a script has done, it ends by giving the free slots to waiting runs.
finalizers[#finalizers + 1] = function()
  while loadedTotals do
    local line, slots = nextLine()
    local ids = line and call("ZRANGE", line.waitingKey, 0, slots - 1) or {}
    if #ids == 0 then
      return
    end
    for _, id in ipairs(ids) do
      move({ id = id, state = "waiting", tenant = line.tenant.name, line = line.name, runs = runsIn(id) }, "dispatched")
    end
  end
end
