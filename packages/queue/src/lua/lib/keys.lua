-- The name of every key that the scripts use. One that ends in a colon is followed by an id. docs/stored-format.md
-- says what each holds, and keys.ts names those that TypeScript touches.
--
-- All of a partition's keys share the hash tag in KEYS[1], so they are in one slot of a cluster.

local prefix = KEYS[1]

local KEY = {
  totals = prefix .. "totals",
  due = prefix .. "due",
  run = prefix .. "run:",
  batch = prefix .. "batch:",
  dueBatches = prefix .. "due-batches",
  value = prefix .. "value:",
  events = prefix .. "events:",
  calls = prefix .. "calls:",
  answers = prefix .. "answers:",
  idempotency = prefix .. "idempotency:",

  tenant = prefix .. "tenant:",
  backlog = prefix .. "backlog",
  lines = prefix .. "lines:",
  line = prefix .. "line:",
  waiting = prefix .. "waiting:",
  paused = prefix .. "paused",

  workers = prefix .. "workers",
  worker = prefix .. "worker:",
  leases = prefix .. "leases:",
  stops = prefix .. "stops:",

  workflow = prefix .. "workflow:",
  workflowRuns = prefix .. "workflow-runs:",
  workflowNames = prefix .. "workflow-names:",
  workflowOutputs = prefix .. "workflow-outputs:",
  workflowValues = prefix .. "workflow-values:",
  workflowReplaced = prefix .. "workflow-replaced:",
  workflowOldNames = prefix .. "workflow-old-names:",
  dueWorkflows = prefix .. "due-workflows",

  expiries = prefix .. "expiries",
  expiring = prefix .. "expiring",
  received = prefix .. "received:",
  keepers = prefix .. "keepers",

  summaries = prefix .. "summaries",
  history = prefix .. "history:",
  historySizes = prefix .. "history-sizes:",
  historyDropped = prefix .. "history-dropped:",
  dueHistory = prefix .. "due-history",
  usage = prefix .. "usage:",

  -- A channel.
  inbox = prefix .. "inbox:",
  -- BullMQ's own.
  bullWait = prefix .. "runs:wait",
  bullMarker = prefix .. "runs:marker",
}

-- A value that is too large to pass through Lua has a key of its own. The field that it belongs in holds "@" and its size.
local function valueKey(id, part)
  return KEY.value .. id .. ":" .. part
end

local function isLarge(field)
  return string.byte(field) == 64
end

local function sizeOf(field)
  return isLarge(field) and tonumber(string.sub(field, 2)) or #field
end

-- A tenant's key is its caller, a slash and its name. A workflow's is its tenant's, a slash and its id.
local function callerOf(tenant)
  return string.match(tenant, "^[^/]*")
end

-- A slice stands for several runs, up to this many: see slice.lua. Its id is that of its first item and a plus sign.
local SLICE_ITEMS = 32

local function isSlice(id)
  return string.byte(id, -1) == 43
end

-- The most summaries in a pack: see history.lua.
local PACK_SUMMARIES = 32

-- The last and the first sequence number in a pack, from its name.
local function numbersIn(pack)
  local last, count = string.match(pack, "^(%d+)%-?(%d*)$")
  return tonumber(last), last - (tonumber(count) or 1) + 1
end
