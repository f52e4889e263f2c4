-- A workflow: its deadline, its cancellation, its unfinished runs and the outputs of its named runs.

local function workflowKey(workflow, part)
  return prefix .. "workflow" .. (part and "-" .. part or "") .. ":" .. workflow
end

local KEPT_PARTS = { false, "names", "outputs" }

-- Why a workflow's runs may no longer start, if there is a reason.
local function workflowStop(workflow)
  local deadline, cancelled = unpack(call("HMGET", workflowKey(workflow), "deadline", "cancelled"))
  if cancelled then
    return "cancelled"
  end
  return deadline and tonumber(deadline) <= now and "workflow_deadline"
end

-- The first timeout counts from now. After that, a limit can only bring the deadline forward.
local function openWorkflow(workflow, limits)
  local key = workflowKey(workflow)
  call("HSET", key, "v", VERSION)
  local deadline = math.min(
    tonumber(call("HGET", key, "deadline")) or math.huge,
    limits.deadline or math.huge,
    now + (limits.timeoutMs or math.huge)
  )
  if deadline < math.huge then
    call("HSET", key, "deadline", deadline)
    call("ZADD", prefix .. "due-workflows", "LT", deadline, workflow)
  end
  for _, part in ipairs(KEPT_PARTS) do
    call("PERSIST", workflowKey(workflow, part))
  end
end

-- Once a workflow has no unfinished run, nothing can still want a replaced output, and its time to live starts.
local function closeWorkflowIfIdle(workflow, ttlMs)
  if call("EXISTS", workflowKey(workflow, "runs")) == 1 then
    return
  end
  for _, text in ipairs(call("LRANGE", workflowKey(workflow, "replaced"), 0, -1)) do
    local entry = cjson.decode(text)
    call("HDEL", workflowKey(workflow, "outputs"), entry.id)
    for index = 0, (entry.items or 0) - 1 do
      call("HDEL", workflowKey(workflow, "outputs"), entry.id .. "-" .. index)
    end
  end
  call("DEL", workflowKey(workflow, "replaced"))
  call("ZREM", prefix .. "due-workflows", workflow)
  local deadline = tonumber(call("HGET", workflowKey(workflow), "deadline")) or 0
  for _, part in ipairs(KEPT_PARTS) do
    call("PEXPIREAT", workflowKey(workflow, part), string.format("%d", math.max(now, deadline) + ttlMs))
  end
end

-- Makes a run or a batch the one that its name stands for.
local function nameOutput(head, id, succeeded)
  local names = workflowKey(head.workflow, "names")
  local replaced = call("HGET", names, head.nameKey)
  if replaced then
    call("RPUSH", workflowKey(head.workflow, "replaced"), replaced)
  end
  call("HSET", names, head.nameKey, cjson.encode({ name = head.name, id = id, items = head.items, succeeded = succeeded }))
end

-- What the names stand for at this moment, as a JSON array.
local function namedOutputs(workflow)
  return "[" .. table.concat(call("HVALS", workflowKey(workflow, "names")), ",") .. "]"
end
