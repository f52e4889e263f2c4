-- Stores the outcomes of the items that succeeded in a worker's try at a slice. The others become runs of their own, and
-- so do all of them if their outcomes might have to wait for room.
--
-- Lua reads every byte of each string that it makes, so the outcomes come as one text, ready to be published: a line for
-- each, as `endRun` makes it. That text is stored as it is, with the range of bytes that each outcome has in it.
--
-- In:  what `advertise` reads, then for each slice: id, lease, "ENDED-AT RUN-US CPU-US" with the sums of its items, the
--      text, the ranges as JSON with false for an item that has no outcome, and a summary and a named output for each range.
-- Out: for each, 1 if its outcomes were stored.
-- @include workers

advertise()

local function leaveWorkflow(slice, places, outputs)
  local head = slice.head
  for at, place in ipairs(places) do
    local id = itemOf(slice, place)
    if head.name then
      storeOutput(head.workflow, id, outputs[at])
    end
    call("ZREM", KEY.workflowRuns .. head.workflow, id)
  end
end

-- `at` is where its items' arguments start.
local function finish(slice, at, ranges, usage, text, rangesJson)
  local head, tenant, batch = slice.head, tenantNamed(slice.tenant), slice.head.batch and batchOf(slice.head.batch)
  local places, summaries, outputs = {}, {}, {}
  local resultBytes, bytes, unreceived = 0, #text + #rangesJson, 0
  for place = 0, #ranges - 1 do
    local range, done = ranges[place + 1], #places + 1
    if range then
      places[done], summaries[done], outputs[done] = place, ARGV[at + 2 * place], ARGV[at + 2 * place + 1]
      resultBytes, bytes = resultBytes + range[2] - range[1] + 1, bytes + #outputs[done]
      unreceived = bit.bor(unreceived, bit.lshift(1, place))
    end
  end
  if #places == 0 or pinnedBytes(tenant) + bytes > keptShare() or (batch and batch.resultBytes + resultBytes > head.maxResultBytes) then
    split(slice)
    return 0
  end
  split(slice, ranges, #places)

  slice.state = "succeeded"
  count(tenant, "open", -#places)
  local key, charge = KEY.run .. slice.id, chargeFor(tenant, "pinned", RECORD_BYTES + #text + #rangesJson, head.keepMs)
  call("HSET", key, "v", VERSION, "state", slice.state, "tenant", slice.tenant, "charge", charge, "unreceived", unreceived, "outcome", rangesJson)
  call("PEXPIRE", key, head.keepMs)
  call("SET", valueKey(slice.id, "outcome"), text, "PX", head.keepMs)

  if head.workflow then
    leaveWorkflow(slice, places, outputs)
  end
  tell(slice.watchers, text)
  if batch then
    batch.progressAt, batch.resultBytes = math.floor(now), batch.resultBytes + resultBytes
    endItems(slice, #places, nil, text)
  end
  if head.workflow then
    settleWorkflow(head.workflow, head.workflowTtlMs)
  end
  if head.history then
    recordHistory(slice, summaries, string.match(usage, "^(%d+) (%d+) (%d+)$"))
  end
  return 1
end

local answers, at = {}, 5
while at <= #ARGV do
  local slice, ranges = leasedRun(ARGV[at], ARGV[at + 1]), cjson.decode(ARGV[at + 4])
  answers[#answers + 1] = slice and finish(slice, at + 5, ranges, unpack(ARGV, at + 2, at + 4)) or 0
  at = at + 5 + 2 * #ranges
end
return respond(answers)
