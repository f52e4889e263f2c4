-- The state machine of a run. `move` is the only thing that changes a state, and a script is atomic,
-- so the first final state wins.
--
--   new ──▶ waiting ──▶ offered ──▶ running ──▶ succeeded
--              ▲           │           │
--              ├───────────┘           │        any state that is not final ──▶ failed, cancelled
--              │ nobody claimed it     │
--              └───────────────────────┘
--                its worker is lost
--
-- waiting: in its tenant's line, which a new run skips when a slot is free.
-- offered: holds a slot, and its id is on BullMQ.
-- running: leased to a worker.

-- A process that died between storing a run and adding its job left the run with none.
local OFFER_STANDS_MS = 2000

local NEXT_STATES = {
  new = { waiting = true, offered = true, failed = true, cancelled = true },
  waiting = { offered = true, failed = true, cancelled = true },
  offered = { waiting = true, running = true, failed = true, cancelled = true },
  running = { waiting = true, succeeded = true, failed = true, cancelled = true },
}

local function runKey(id)
  return prefix .. "run:" .. id
end

local function batchKey(id)
  return prefix .. "batch:" .. id
end

-- Holds the input of a run or a batch whose record has an empty one, as it is too large to pass through Lua.
local function inputKey(id)
  return prefix .. "input:" .. id
end

local heads = {}
local function decodeHead(text)
  heads[text] = heads[text] or cjson.decode(text)
  return heads[text]
end

-- A run that has not ended. A record from a later release is left for that release.
local function openRun(id)
  local version, state, tenant, head, bytes, watchers, acceptedAt, queuedAt, lease, startedAt, attempts, stop, reach =
    unpack(call("HMGET", runKey(id), "v", "state", "tenant", "head", "bytes", "watchers", "acceptedAt", "queuedAt", "lease", "startedAt", "attempts", "stop", "reach"))
  if version == VERSION and NEXT_STATES[state] then
    return {
      id = id, state = state, tenant = tenant, head = decodeHead(head), headText = head, bytes = bytes, watchers = watchers,
      acceptedAt = acceptedAt, queuedAt = queuedAt, lease = lease, startedAt = startedAt, attempts = attempts, stop = stop, reach = reach,
    }
  end
end

-- A lease is a worker's id, a slash, and the number of the claim.
local function workerOf(run)
  return string.match(run.lease, "^[^/]*")
end

-- When one of a batch's items last started or finished. It is read and written at most once in a script.
local progressAt = setmetatable({}, {
  __index = function(known, batch)
    known[batch] = tonumber(call("HGET", batchKey(batch), "progressAt")) or 0
    return known[batch]
  end,
})

local function noteProgress(batch)
  if batch and rawget(progressAt, batch) ~= now then
    progressAt[batch] = now
    call("HSET", batchKey(batch), "progressAt", nowText)
  end
end

-- When a queued run's time to live ends. An item's counts from the last progress of its batch.
local function expiresAt(run)
  return math.max(tonumber(run.queuedAt), run.head.batch and progressAt[run.head.batch] or 0) + run.head.ttlMs
end

local LEAVE = {
  waiting = function(run, tenant)
    call("ZREM", tenant.waitingKey, run.id)
    tenant.waiting = tenant.waiting - 1
  end,
  offered = function(run, tenant)
    count(tenant, "slots", -1)
  end,
  running = function(run, tenant)
    call("SREM", prefix .. "held:" .. workerOf(run), run.id)
    count(tenant, "slots", -1)
    fleet().running = fleet().running - 1
    charge(tenant, now - run.startedAt)
  end,
}

local ENTER = {
  waiting = function(run, tenant)
    call("ZADD", tenant.waitingKey, whole(run.place or run.acceptedAt * 1000), run.id)
    call("ZADD", prefix .. "due", whole(expiresAt(run)), run.id)
    tenant.waiting = tenant.waiting + 1
  end,
  offered = function(run, tenant)
    local ttlMs = run.head and run.head.ttlMs or math.huge
    call("ZADD", prefix .. "due", "LT", whole(now + math.min(OFFER_STANDS_MS, ttlMs)), run.id)
    count(tenant, "slots", 1)
    offered[#offered + 1] = run.id
  end,
  running = function(run, tenant)
    call("SADD", prefix .. "held:" .. workerOf(run), run.id)
    call("ZREM", prefix .. "due", run.id)
    count(tenant, "slots", 1)
    fleet().running = fleet().running + 1
  end,
}

-- Changes a run's state, and stores the given fields with it.
local function move(run, state, ...)
  if not NEXT_STATES[run.state][state] then
    error("a run cannot go from " .. run.state .. " to " .. state)
  end
  local tenant = tenantNamed(run.tenant)
  if LEAVE[run.state] then
    LEAVE[run.state](run, tenant)
  end
  run.state = state
  if ENTER[state] then
    ENTER[state](run, tenant)
  end
  call("HSET", runKey(run.id), "state", state, ...)
end

local function tellWatchers(run, line)
  for inbox in string.gmatch(run.watchers or "", "%S+") do
    tell(inbox, line)
  end
end

-- Gives free slots to waiting runs, which are the open ones that have none.
local function dispatch()
  while fleet().open > fleet().slots do
    rankTenants()
    local first, second = unpack(call("ZRANGE", prefix .. "backlog", 0, 1))
    if not first then
      return
    end
    local tenant = tenantNamed(first)
    local room = math.min(roomFor(tenant), second and math.max(tenantNamed(second).slots - tenant.slots, 1) or math.huge)
    local ids = room > 0 and call("ZRANGE", tenant.waitingKey, 0, room - 1) or {}
    if #ids == 0 then
      return
    end
    for _, id in ipairs(ids) do
      move({ id = id, state = "waiting", tenant = first }, "offered")
    end
  end
end

-- What every script ends with.
local function respond(result)
  if loadedFleet then
    dispatch()
  end
  saveShares()
  publish()
  return { offered, incidents, result or 0 }
end
