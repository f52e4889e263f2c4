-- Stores requests, each whole or not at all.
--
-- In:  limits (JSON), the inbox of the API process, then for each request:
--      request (JSON), head (JSON), spec, input, sealed credentials, and a spec and an input for each item.
--      An empty input is a large one, which has been put under its own key already, with a time to live.
-- Out: for each request "accepted", "conflict", "full SETTING", "lost" if such an input has gone, or "repeat ID" with the id of the first.

local limits, inbox = cjson.decode(ARGV[1]), ARGV[2]

local function exceededLimit(tenant, runs, bytes)
  return (fleet().open + runs > limits.MAX_QUEUED_RUNS and "MAX_QUEUED_RUNS")
    or (tenant.open + runs > limits.MAX_QUEUED_RUNS_PER_TENANT and "MAX_QUEUED_RUNS_PER_TENANT")
    or (fleet().bytes + bytes > limits.MAX_QUEUED_BYTES and "MAX_QUEUED_BYTES")
    or (tenant.bytes + bytes > limits.MAX_QUEUED_BYTES_PER_TENANT and "MAX_QUEUED_BYTES_PER_TENANT")
end

-- A run's place in its tenant's line is a time in microseconds.
local lastPlace = now * 1000

local function storeRun(id, request, headText, bytes, ...)
  local head, tenant = decodeHead(headText), tenantNamed(request.tenant)
  local watchers = request.watch and inbox or ""
  lastPlace = lastPlace + 1
  local run = { id = id, state = "new", tenant = request.tenant, head = head, headText = headText, bytes = bytes, watchers = watchers, place = lastPlace, queuedAt = now }
  count(tenant, "open", 1)
  count(tenant, "bytes", bytes)
  -- Any tenant that is waiting has been refused the free slots already.
  local state = tenant.waiting == 0 and roomFor(tenant) > 0 and "offered" or "waiting"
  move(run, state, "v", VERSION, "tenant", request.tenant, "head", headText, "bytes", bytes, "watchers", watchers, "acceptedAt", nowText, "queuedAt", nowText, ...)
  if head.workflow then
    call("SADD", workflowKey(head.workflow, "runs"), id)
  end
  return run
end

-- The size of an input. If it is a large one, its key joins `staged`.
local function inputBytes(id, input, staged)
  if input ~= "" then
    return #input
  end
  staged[#staged + 1] = inputKey(id)
  local bytes = call("STRLEN", inputKey(id))
  staged.lost = staged.lost or bytes == 0
  return bytes
end

-- `at` is where the request's arguments start.
local function accept(request, at, staged)
  local headText, spec, input, sealed = unpack(ARGV, at + 1, at + 4)
  local head, tenant = decodeHead(headText), tenantNamed(request.tenant)

  local sharedBytes = #spec + inputBytes(request.id, input, staged) + #sealed
  local bytes, itemBytes = sharedBytes, {}
  for item = 0, (head.items or 0) - 1 do
    itemBytes[item] = #ARGV[at + 5 + 2 * item] + inputBytes(head.batch .. "-" .. item, ARGV[at + 6 + 2 * item], staged)
    bytes = bytes + itemBytes[item]
  end

  local idempotencyKey = head.idempotency and prefix .. "idempotency:" .. head.idempotency
  if idempotencyKey then
    local fingerprint, id = unpack(call("HMGET", idempotencyKey, "fingerprint", "id"))
    if id then
      return fingerprint == request.fingerprint and "repeat " .. id or "conflict"
    end
  end
  if staged.lost then
    return "lost"
  end
  local exceeded = exceededLimit(tenant, head.items or 1, bytes)
  if exceeded then
    return "full " .. exceeded
  end

  if idempotencyKey then
    call("HSET", idempotencyKey, "v", VERSION, "fingerprint", request.fingerprint, "id", request.id)
  end
  local named = ""
  if head.workflow then
    openWorkflow(head.workflow, request)
    named = namedOutputs(head.workflow)
  end

  local runs, shared = {}, { "spec", spec, "input", input, "sealed", sealed, "named", named }
  if not head.batch then
    runs[1] = storeRun(request.id, request, headText, bytes, unpack(shared))
  elseif head.items > 0 then
    call("HSET", batchKey(head.batch), "v", VERSION, "open", head.items, "bytes", sharedBytes, unpack(shared))
    count(tenant, "bytes", sharedBytes)
    for item = 0, head.items - 1 do
      local itemSpec, itemInput = ARGV[at + 5 + 2 * item], ARGV[at + 6 + 2 * item]
      runs[item + 1] = storeRun(head.batch .. "-" .. item, request, headText, itemBytes[item], "spec", itemSpec, "input", itemInput)
    end
  else
    -- An empty batch is over at once.
    call("DEL", inputKey(request.id))
    if idempotencyKey then
      call("PEXPIRE", idempotencyKey, head.keepMs)
    end
    if head.name then
      nameOutput(head, head.batch, true)
    end
    if head.workflow then
      closeWorkflowIfIdle(head.workflow, head.workflowTtlMs)
    end
  end

  local reason = head.workflow and workflowStop(head.workflow)
  for _, run in ipairs(reason and runs or {}) do
    endFor(run, reason)
  end
  return "accepted"
end

local answers, at = {}, 3
while at <= #ARGV do
  local request, head = cjson.decode(ARGV[at]), decodeHead(ARGV[at + 1])
  local staged = {}
  answers[#answers + 1] = accept(request, at, staged)
  for _, key in ipairs(staged) do
    call(answers[#answers] == "accepted" and "PERSIST" or "DEL", key)
  end
  at = at + 5 + 2 * (head.items or 0)
end
return respond(answers)
