-- Stores requests, each whole or not at all. Sent twice, as after a failover, it stores each once.
--
-- In:  limits (JSON), the inbox of the API process, then for each request:
--      request (JSON), head (JSON), spec, input, sealed credentials, and a spec and an input for each item.
--      A large value has been put under its own key already, with a time to live.
-- Out: for each request "accepted TIME", "repeat ID" or "conflict ID" with the id of the first, "full SETTING",
--      "too-large", or "lost" if a large value has gone.
-- @include ending
-- @include admission

local inbox = ARGV[2]
local WANTED_MS = 3000
local lastPosition = now * 1000

local function storeRun(id, request, headText, bytes, ...)
  local head, tenant = decodeHead(headText), tenantNamed(request.tenant)
  lastPosition = lastPosition + 1
  local run = {
    id = id, state = "new", tenant = request.tenant, head = head, headText = headText, line = request.line, bytes = bytes,
    acceptedAt = nowText, queuedAt = now, eventBytes = 0, position = lastPosition,
  }
  count(tenant, "open", 1)
  count(tenant, "bytes", bytes)
  -- Any tenant that is waiting has been refused the free slots already.
  local mayStart = tenant.waiting == 0 and math.min(freeSlots(tenant), headroom(tenant), lineHeadroom(lineOfRun(run))) > 0
  move(run, mayStart and "dispatched" or "waiting", "v", VERSION, "tenant", run.tenant, "head", headText, "line", run.line, "bytes", bytes, "acceptedAt", nowText, "queuedAt", nowText, ...)
  if head.workflow then
    call("ZADD", KEY.workflowRuns .. head.workflow, request.revision, id)
  end
  return run
end

local function storeSingle(request, headText, bytes, spec, input, sealed)
  if not request.watch then
    return storeRun(request.id, request, headText, bytes, "spec", spec, "input", input, "sealed", sealed)
  end
  local run = storeRun(request.id, request, headText, bytes, "spec", spec, "input", input, "sealed", sealed, "watchers", inbox, "wantedUntil", whole(now + WANTED_MS))
  run.watchers = inbox
  return run
end

-- `at` is where the request's arguments start.
local function storeBatch(request, at, sharedBytes, itemBytes)
  local headText, spec, input, sealed = unpack(ARGV, at + 1, at + 4)
  local head, tenant, runs = decodeHead(headText), tenantNamed(request.tenant), {}
  call("HSET", KEY.batch .. head.batch, "v", VERSION, "tenant", tenant.name, "total", head.items, "keepMs", head.keepMs, "open", head.items, "bytes", sharedBytes,
    "spec", spec, "input", input, "sealed", sealed, "watchers", request.watch and inbox or "")
  count(tenant, "bytes", sharedBytes)
  lineOf(tenant, request.line).concurrency = request.batchConcurrency or 0
  for item = 0, head.items - 1 do
    runs[item + 1] = storeRun(head.batch .. "-" .. item, request, headText, itemBytes[item], "spec", ARGV[at + 5 + 2 * item], "input", ARGV[at + 6 + 2 * item])
  end
  schedule(KEY.dueBatches, now + head.keepMs / 2, head.batch)
  if head.items == 0 then
    endBatch(tenant, head)
    if head.workflow then
      settleWorkflow(head.workflow, head.workflowTtlMs)
    end
  end
  return runs
end

-- The keys of its large values join `staged`.
local function accept(request, at, staged)
  local headText, spec, input, sealed = unpack(ARGV, at + 1, at + 4)
  local head, tenant = decodeHead(headText), tenantNamed(request.tenant)
  local function measure(id, part, field)
    if isLarge(field) then
      staged[#staged + 1] = valueKey(id, part)
      staged.lost = staged.lost or call("EXISTS", staged[#staged]) == 0
    end
    return sizeOf(field)
  end

  local sharedBytes = #headText + measure(request.id, "spec", spec) + measure(request.id, "input", input) + measure(request.id, "sealed", sealed)
  local bytes, itemBytes = sharedBytes, {}
  for item = 0, (head.items or 0) - 1 do
    local id = head.batch .. "-" .. item
    itemBytes[item] = #headText + measure(id, "spec", ARGV[at + 5 + 2 * item]) + measure(id, "input", ARGV[at + 6 + 2 * item])
    bytes = bytes + itemBytes[item]
  end
  if request.reservation then
    endCharge(tenant, request.reservation)
  end

  local idempotencyKey = head.idempotency and KEY.idempotency .. head.idempotency
  if idempotencyKey then
    local fingerprint, id = unpack(call("HMGET", idempotencyKey, "fingerprint", "id"))
    if id then
      return (string.find(request.fingerprints, fingerprint, 1, true) and "repeat " or "conflict ") .. id
    end
  end
  local refusal = staged.lost and "lost" or not request.reservation and refusalFor(tenant, head.items or 1, bytes)
  if refusal then
    return refusal
  end

  if idempotencyKey then
    call("HSET", idempotencyKey, "v", VERSION, "fingerprint", string.match(request.fingerprints, "^%S+"), "id", request.id)
  end
  tenant.concurrency = request.concurrency or 0
  request.revision = head.workflow and openWorkflow(head.workflow, request)
  local runs = head.batch and storeBatch(request, at, sharedBytes, itemBytes)
    or { storeSingle(request, headText, bytes, spec, input, sealed) }

  local reason = head.workflow and workflowStop(head.workflow)
  for _, run in ipairs(reason and runs or {}) do
    endFor(run, reason)
  end
  return "accepted " .. nowText
end

local answers, at = {}, 3
while at <= #ARGV do
  local request, head, staged = cjson.decode(ARGV[at]), decodeHead(ARGV[at + 1]), {}
  local isStored = call("EXISTS", (head.batch and KEY.batch or KEY.run) .. request.id) == 1
  local answer = isStored and "accepted " .. nowText or accept(request, at, staged)
  for _, key in ipairs(staged) do
    call(string.find(answer, "^accepted") and "PERSIST" or "UNLINK", key)
  end
  answers[#answers + 1] = answer
  at = at + 5 + 2 * (head.items or 0)
end
return respond(answers)
