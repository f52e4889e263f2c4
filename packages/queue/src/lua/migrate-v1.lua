-- Converts keys of format version 1, in three steps. A key that has been converted is skipped, so any number of
-- processes can do this at once, and one that dies leaves nothing half done.
--
--   1. Counters, lines and workers are deleted. The later steps count everything anew.
--   2. Workflows and idempotency keys.
--   3. Runs, with their batches. Each that was running has lost its worker.
--
-- In:  the step, the default time to live of a workflow, then for each key its name after the prefix and, if it is an
--      idempotency key, its new fingerprint. With no keys, the step is over.
-- @include workers

local deployment, step = prefix .. "deployment", ARGV[1]
if call("HGET", deployment, "migrating") ~= step then
  return respond()
end

local function isVersion1(key)
  return call("HGET", key, "v") == "1"
end

-- Counts a key that has a time to live. Returns the charge.
local function chargeKey(tenant, key, bytes)
  return chargeFor(tenantNamed(tenant), "pinned", bytes, math.max(call("PTTL", key), 0))
end

-- Version 1 told a final sigma from any other.
local function convertNameKey(nameKey)
  return (string.gsub(nameKey, "ς", "σ"))
end

local function convertRequest(key, id)
  local spec, input, named = unpack(call("HMGET", key, "spec", "input", "named"))
  call("HSET", key, "spec", (string.gsub(spec, ',"executor":{', ',"sim":{')))
  if input == "" then
    call("RENAME", prefix .. "input:" .. id, valueKey(id, "input"))
    call("HSET", key, "input", "@" .. call("STRLEN", valueKey(id, "input")))
  end
  if named == "" then
    call("HDEL", key, "named")
  end
end

-- The list becomes lines in one string.
local function convertEvents(key, id)
  local events, ttlMs = call("LRANGE", KEY.events .. id, 0, -1), call("PTTL", KEY.events .. id)
  if #events == 0 then
    return 0
  end
  call("SET", KEY.events .. id, table.concat(events, "\n") .. "\n")
  if ttlMs > 0 then
    call("PEXPIRE", KEY.events .. id, ttlMs)
  end
  local offsets, bytes = cjson.decode(call("HGET", key, "reach") or "{}"), call("STRLEN", KEY.events .. id)
  call("HSET", key, "eventBytes", bytes, "logOffset", offsets.log or 0, "yieldOffset", offsets.yield or 0)
  return bytes
end

local function convertWorkflow(workflow)
  local key, bytes = KEY.workflow .. workflow, RECORD_BYTES
  local ttlMs, deadline = call("PTTL", key), call("HGET", key, "deadline")
  for _, kept in ipairs({ KEY.workflow, KEY.workflowNames, KEY.workflowOutputs }) do
    call("PERSIST", kept .. workflow)
  end
  call("HSET", key, "v", VERSION, "revision", 1, "stopCursor", 0)
  local function withRevision(text)
    return '{"revision":0,' .. string.sub(text, 2)
  end

  local names, replaced = call("HGETALL", KEY.workflowNames .. workflow), call("LRANGE", KEY.workflowReplaced .. workflow, 0, -1)
  for index = 1, #names, 2 do
    call("HDEL", KEY.workflowNames .. workflow, names[index])
    call("HSET", KEY.workflowNames .. workflow, convertNameKey(names[index]), withRevision(names[index + 1]))
    bytes = bytes + entryBytes(withRevision(names[index + 1]))
  end
  call("DEL", KEY.workflowReplaced .. workflow)
  for _, text in ipairs(replaced) do
    keepOldName(workflow, "", 1, withRevision(text))
    bytes = bytes + entryBytes(withRevision(text))
  end
  for _, id in ipairs(call("HKEYS", KEY.workflowOutputs .. workflow)) do
    bytes = bytes + call("HSTRLEN", KEY.workflowOutputs .. workflow, id) + ENTRY_BYTES
  end
  chargeWorkflow(workflow, bytes)

  local runs = call("SMEMBERS", KEY.workflowRuns .. workflow)
  call("DEL", KEY.workflowRuns .. workflow)
  for _, id in ipairs(runs) do
    call("ZADD", KEY.workflowRuns .. workflow, 0, id)
  end
  if #runs == 0 then
    local expiry = now + (ttlMs >= 0 and ttlMs or ARGV[2])
    call("HSET", key, "expiresAt", whole(expiry))
    schedule(KEY.dueWorkflows, expiry, workflow)
  elseif workflowStop(workflow) or deadline then
    schedule(KEY.dueWorkflows, workflowStop(workflow) and now or tonumber(deadline), workflow)
  end
end

-- Version 1 kept neither a batch's tenant nor how its items had ended, so its first unfinished item fills those in.
local function convertBatch(head, tenant)
  local key, counts = KEY.batch .. head.batch, { succeeded = 0, failed = 0, cancelled = 0 }
  local hasFailed, bytes, open = unpack(call("HMGET", key, "failed", "bytes", "open"))
  for index = 0, head.items - 1 do
    local state = call("HGET", KEY.run .. head.batch .. "-" .. index, "state")
    if counts[state] then
      counts[state] = counts[state] + 1
    end
  end
  call("HSET", key, "v", VERSION, "tenant", tenant, "total", head.items, "keepMs", head.keepMs, "failed", counts.failed, "cancelled", counts.cancelled,
    "succeeded", head.items - open - counts.failed - counts.cancelled)
  schedule(KEY.dueBatches, now + 1000, head.batch)
  if hasFailed then
    call("HSET", key, "failure", "")
  end
  convertRequest(key, head.batch)
  count(tenantNamed(tenant), "bytes", tonumber(bytes))
end

local function convertRun(id)
  local key = KEY.run .. id
  local state, tenant, headText, outcome = unpack(call("HMGET", key, "state", "tenant", "head", "run"))
  local eventBytes = convertEvents(key, id)
  call("HSET", key, "v", VERSION, "watchers", "")
  if outcome then
    call("HDEL", key, "run")
    call("HSET", key, "outcome", #outcome > MAX_INLINE_BYTES and "@" .. #outcome or outcome)
    if #outcome > MAX_INLINE_BYTES then
      call("SET", valueKey(id, "outcome"), outcome, "PX", math.max(call("PTTL", key), 1) + 1000)
    end
  end
  if state ~= "waiting" and state ~= "offered" and state ~= "running" then
    return call("HSET", key, "charge", chargeKey(tenant, key, RECORD_BYTES + #(outcome or headText) + eventBytes))
  end

  local head = cjson.decode(headText)
  if head.batch and isVersion1(KEY.batch .. head.batch) then
    convertBatch(head, tenant)
  end
  if head.idempotency then
    call("PERSIST", KEY.idempotency .. head.idempotency)
  end
  convertRequest(key, id)
  headText = string.gsub(headText, '"nameKey":"[^"]*"', convertNameKey)
  call("HSET", key, "state", "new", "line", head.batch or "runs", "head", '{"large":true,' .. string.sub(headText, 2))
  local run = openRun(id)
  count(tenantNamed(tenant), "open", 1)
  count(tenantNamed(tenant), "bytes", run.bytes + eventBytes)
  run.position = run.acceptedAt * 1000 + (head.batch and string.match(id, "%d+$") or 0)
  if state == "running" then
    takeBack(run, false)
  else
    move(run, "waiting")
  end
end

local DELETED = { tenant = true, waiting = true, backlog = true, due = true, ["due-workflows"] = true, workers = true, worker = true, held = true, stops = true }

for at = 3, #ARGV, 2 do
  local key, kind, id = prefix .. ARGV[at], string.match(ARGV[at], "^([^:]*):?(.*)$")
  if step == "1" and DELETED[kind] then
    call("UNLINK", key)
  elseif step == "2" and kind == "workflow" and isVersion1(key) then
    convertWorkflow(id)
  elseif step == "2" and kind == "idempotency" and isVersion1(key) then
    call("HSET", key, "v", VERSION, "fingerprint", ARGV[at + 1])
    if call("PTTL", key) > 0 then
      chargeKey(string.match(id, "^[^/]*/[^/]*"), key, IDEMPOTENCY_BYTES + #id)
    end
  elseif step == "3" and kind == "run" and isVersion1(key) then
    convertRun(id)
  end
end
if #ARGV == 2 then
  call("HSET", deployment, "migrating", step == "3" and 0 or step + 1)
end
return respond()
