-- Stores requests, each whole or not at all. Sent twice, as after a failover, it stores each once.
--
-- In:  limits (JSON), the inbox of the API process, then for each request:
--      request (JSON), head (JSON), spec, input, sealed credentials, and a spec and an input for each item or slice.
--      A request with `runs` is a slice of so many single runs. In a slice's input, each item ends with a record separator.
--      A large value has been put under its own key already, with a time to live.
-- Out: for each request "accepted TIME", "repeat ID" or "conflict ID" with the id of the first, "full SETTING",
--      "too-large", or "lost" if a large value has gone.
-- @include ending
-- @include admission

local inbox = ARGV[2]
local ACCEPTED = "accepted " .. nowText
local lastPosition = now * 1000

-- `request` serves as the `like` of `newRun`.
local function storeRun(id, runs, request, bytes, position, ...)
  local run, tenant = newRun(id, request, bytes, now), tenantNamed(request.tenant)
  run.position, run.runs = position, runs
  count(tenant, "open", runs)
  -- Any tenant that is waiting has been refused the free slots already.
  local mayStart = tenant.waiting == 0 and math.min(freeSlots(tenant), headroom(tenant), lineHeadroom(lineOfRun(run))) > 0
  store(run, mayStart and "dispatched" or "waiting", ...)
  return run
end

local function storeSingle(request, bytes, spec, input, sealed)
  lastPosition = lastPosition + 1
  if not request.watch then
    return storeRun(request.id, request.runs, request, bytes, lastPosition, "spec", spec, "input", input, "sealed", sealed)
  end
  local run = storeRun(request.id, request.runs, request, bytes, lastPosition, "spec", spec, "input", input, "sealed", sealed, "watchers", inbox)
  run.watchers = inbox
  return run
end

-- `records` are its items and slices.
local function storeBatch(request, records, sharedBytes, spec, input, sealed)
  local head, tenant, runs = request.head, tenantNamed(request.tenant), {}
  call("HSET", KEY.batch .. head.batch, "v", VERSION, "tenant", tenant.name, "total", head.items, "keepMs", head.keepMs, "open", head.items, "bytes", sharedBytes,
    "spec", spec, "input", input, "sealed", sealed, "watchers", request.watch and inbox or "")
  count(tenant, "bytes", sharedBytes)
  lineOf(tenant, request.line).concurrency = request.batchConcurrency or 0
  for at, record in ipairs(records) do
    runs[at] = storeRun(record.id, record.runs, request, record.bytes, now * 1000 + record.index, "spec", record.spec, "input", record.input)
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

local function joinWorkflow(request)
  local head, members = request.head, {}
  local revision = openWorkflow(head.workflow, request)
  for index = 0, (head.items or 1) - 1 do
    members[2 * index + 1], members[2 * index + 2] = revision, head.batch and string.format("%s-%d", head.batch, index) or request.id
  end
  callWithMany("ZADD", KEY.workflowRuns .. head.workflow, members)
end

-- The key of a large value joins `staged`.
local function measure(staged, id, part, field)
  if not isLarge(field) then
    return #field
  end
  staged[#staged + 1] = valueKey(id, part)
  staged.lost = staged.lost or call("EXISTS", staged[#staged]) == 0
  return sizeOf(field)
end

-- A slice is charged what its items will take if it is split. Returns the records, and their bytes.
local function readRecords(request, at, staged)
  local records, index, bytes = {}, 0, 0
  for record = 1, request.records do
    local spec, input = unpack(ARGV, at + 3 + 2 * record, at + 4 + 2 * record)
    local runs = string.byte(input, -1) == 30 and SLICE_ITEMS or 1
    local id = string.format(runs > 1 and "%s-%d+" or "%s-%d", request.id, index)
    local size = runs * (#request.head.text + measure(staged, id, "spec", spec)) + measure(staged, id, "input", input)
    records[record] = { id = id, index = index, runs = runs, spec = spec, input = input, bytes = size }
    index, bytes = index + runs, bytes + size
  end
  return records, bytes
end

-- `at` is where the request's arguments start.
local function accept(request, at, staged)
  local spec, input, sealed = unpack(ARGV, at + 2, at + 4)
  local head, tenant, id = request.head, tenantNamed(request.tenant), request.id
  local sharedBytes = request.runs * (#head.text + measure(staged, id, "spec", spec) + measure(staged, id, "sealed", sealed)) + measure(staged, id, "input", input)
  local records, itemBytes = nil, 0
  if head.batch then
    records, itemBytes = readRecords(request, at, staged)
  end
  local bytes = sharedBytes + itemBytes
  if request.reservation then
    endCharge(tenant, request.reservation)
  end

  local idempotencyKey = head.idempotency and KEY.idempotency .. head.idempotency
  if idempotencyKey then
    local fingerprint, firstId = unpack(call("HMGET", idempotencyKey, "fingerprint", "id"))
    if firstId then
      return (string.find(request.fingerprints, fingerprint, 1, true) and "repeat " or "conflict ") .. firstId
    end
  end
  local refusal = staged.lost and "lost" or not request.reservation and refusalFor(tenant, head.items or request.runs, bytes)
  if refusal then
    return refusal
  end

  if idempotencyKey then
    call("HSET", idempotencyKey, "v", VERSION, "fingerprint", string.match(request.fingerprints, "^%S+"), "id", request.id)
  end
  tenant.concurrency = request.concurrency or 0
  if head.workflow then
    joinWorkflow(request)
  end
  local runs = records and storeBatch(request, records, sharedBytes, spec, input, sealed)
    or { storeSingle(request, bytes, spec, input, sealed) }

  local reason = head.workflow and workflowStop(head.workflow)
  for _, run in ipairs(reason and runs or {}) do
    endFor(run, reason)
  end
  return ACCEPTED
end

-- A slice may have been split since.
local function isStored(request)
  local key = (request.head.batch and KEY.batch or KEY.run) .. request.id
  return call("EXISTS", key) == 1 or (isSlice(request.id) and call("EXISTS", string.sub(key, 1, -2)) == 1)
end

local answers, at = {}, 3
while at <= #ARGV do
  local request, head, staged = cjson.decode(ARGV[at]), decodeHead(ARGV[at + 1]), {}
  request.head, request.acceptedAt, request.runs = head, nowText, request.runs or 1
  local answer = isStored(request) and ACCEPTED or accept(request, at, staged)
  for _, key in ipairs(staged) do
    call(answer == ACCEPTED and "PERSIST" or "UNLINK", key)
  end
  answers[#answers + 1] = answer
  at = at + 5 + 2 * (request.records or 0)
end
return respond(answers)
