-- A workflow: its deadline, its cancellation, its unfinished runs and the outputs of its named runs.
--
-- A run sees what each name stood for when the run was accepted. To spare it a copy of all the names, the workflow has a
-- revision, which each naming raises, and the run notes only that. A name's earlier meaning is kept for as long as some
-- unfinished run has a revision from before it was replaced.
--
-- A workflow's keys have no time to live. The sweep deletes them, and takes their bytes off the tenant's count.
-- @include memory

local ENTRY_BYTES = 150

local function chargeWorkflow(workflow, bytes)
  call("HINCRBY", KEY.workflow .. workflow, "bytes", whole(bytes))
  count(tenantNamed(string.match(workflow, "^[^/]*/[^/]*")), "pinned", bytes)
end

local function deleteWorkflow(workflow)
  chargeWorkflow(workflow, -(call("HGET", KEY.workflow .. workflow, "bytes") or 0))
  for _, id in ipairs(call("SMEMBERS", KEY.workflowValues .. workflow)) do
    call("UNLINK", valueKey(id, "output"))
  end
  local keys = { KEY.workflow, KEY.workflowNames, KEY.workflowOutputs, KEY.workflowValues, KEY.workflowReplaced, KEY.workflowOldNames }
  for index, key in ipairs(keys) do
    keys[index] = key .. workflow
  end
  call("UNLINK", unpack(keys))
  call("ZREM", KEY.dueWorkflows, workflow)
end

-- Why a workflow's runs may no longer start, if there is a reason.
local function workflowStop(workflow)
  local deadline, cancelled = unpack(call("HMGET", KEY.workflow .. workflow, "deadline", "cancelled"))
  if cancelled then
    return "cancelled"
  end
  return deadline and tonumber(deadline) <= now and "workflow_deadline"
end

-- Makes the workflow's record, or takes it up again. Returns its revision.
-- The first timeout counts from now. After that, a limit can only bring the deadline forward.
local function openWorkflow(workflow, limits)
  local key = KEY.workflow .. workflow
  local version, oldDeadline, revision, expiry = unpack(call("HMGET", key, "v", "deadline", "revision", "expiresAt"))
  if expiry and tonumber(expiry) <= now then
    deleteWorkflow(workflow)
    version, oldDeadline, revision = false, false, false
  elseif expiry then
    call("HDEL", key, "expiresAt")
    call("ZREM", KEY.dueWorkflows, workflow)
  end
  if not version then
    call("HSET", key, "v", VERSION)
    chargeWorkflow(workflow, RECORD_BYTES + 2 * #workflow)
  end
  local deadline = math.min(tonumber(oldDeadline) or math.huge, limits.deadline or math.huge, now + (limits.timeoutMs or math.huge))
  if deadline < math.huge then
    call("HSET", key, "deadline", decimal(deadline))
    nextDue = math.min(nextDue, deadline)
    call("ZADD", KEY.dueWorkflows, "LT", whole(deadline), workflow)
  end
  return revision or 0
end

-- `output` is text, or the size of a large one that is already under its own key.
local function storeOutput(workflow, id, output)
  call("HSET", KEY.workflowOutputs .. workflow, id, output)
  if isLarge(output) then
    call("SADD", KEY.workflowValues .. workflow, id)
  end
  chargeWorkflow(workflow, sizeOf(output) + ENTRY_BYTES)
end

-- Returns the bytes that this frees.
local function deleteOutput(workflow, id)
  local output = call("HGET", KEY.workflowOutputs .. workflow, id)
  if not output then
    return 0
  end
  call("HDEL", KEY.workflowOutputs .. workflow, id)
  if isLarge(output) then
    call("SREM", KEY.workflowValues .. workflow, id)
    call("UNLINK", valueKey(id, "output"))
  end
  return sizeOf(output) + ENTRY_BYTES
end

-- A name's entry is stored once while it stands, and twice when it has been replaced.
local function entryBytes(entry)
  return 2 * (#entry + ENTRY_BYTES)
end

-- These sort by name, and then by the revision at which each was replaced.
local function oldName(nameKey, revision, entry)
  return nameKey .. " " .. string.format("%012d", revision) .. " " .. entry
end

local function keepOldName(workflow, nameKey, revision, entry)
  call("ZADD", KEY.workflowOldNames .. workflow, 0, oldName(nameKey, revision, entry))
  call("RPUSH", KEY.workflowReplaced .. workflow, oldName(nameKey, revision, entry))
end

-- Makes a run or a batch the one that its name stands for. `failure` is absent if it succeeded.
local function nameOutput(head, id, failure, failedItem)
  local workflow = head.workflow
  local revision = call("HINCRBY", KEY.workflow .. workflow, "revision", 1)
  local replaced = call("HGET", KEY.workflowNames .. workflow, head.nameKey)
  if replaced then
    keepOldName(workflow, head.nameKey, revision, replaced)
  end
  local entry = cjson.encode({
    name = head.name, id = id, items = head.items, revision = revision,
    succeeded = not failure, failure = failure or nil, failedItem = tonumber(failedItem),
  })
  call("HSET", KEY.workflowNames .. workflow, head.nameKey, entry)
  chargeWorkflow(workflow, entryBytes(entry))
end

-- Deletes some of the replaced outputs that no run with this revision or a later one can see.
local function pruneReplaced(workflow, oldestRevision)
  local effort = 0
  while effort < 1000 do
    local old = call("LINDEX", KEY.workflowReplaced .. workflow, 0)
    local revision, text = string.match(old or "", "^%S* (%d+) (.*)$")
    if not old or tonumber(revision) > oldestRevision then
      return
    end
    local entry = cjson.decode(text)
    local freed = entryBytes(text) + deleteOutput(workflow, entry.id)
    for index = 0, (entry.items or 0) - 1 do
      freed = freed + deleteOutput(workflow, entry.id .. "-" .. index)
    end
    chargeWorkflow(workflow, -freed)
    call("LPOP", KEY.workflowReplaced .. workflow)
    call("ZREM", KEY.workflowOldNames .. workflow, old)
    effort = effort + 5 + (entry.items or 0)
  end
end

-- Called when a run has left the workflow. Once none is left, its time to live starts, if it has anything to remember.
local function settleWorkflow(workflow, ttlMs)
  local oldestRevision = tonumber(call("ZRANGE", KEY.workflowRuns .. workflow, 0, 0, "WITHSCORES")[2])
  pruneReplaced(workflow, oldestRevision or math.huge)
  if oldestRevision then
    return
  end
  local deadline, cancelled, revision = unpack(call("HMGET", KEY.workflow .. workflow, "deadline", "cancelled", "revision"))
  if not (deadline or cancelled or revision) then
    return deleteWorkflow(workflow)
  end
  local expiry = math.max(now, tonumber(deadline) or 0) + ttlMs
  call("HSET", KEY.workflow .. workflow, "expiresAt", whole(expiry))
  schedule(KEY.dueWorkflows, expiry, workflow)
end
