-- Stores the outcomes of the items that succeeded in a worker's try at a slice. The others become runs of their own, and
-- so do all of them if their outcomes might have to wait for room.
--
-- In:  what `advertise` reads, then for each slice: id, lease, "ENDED-AT RUN-US CPU-US" with the sums of its items, and
--      for each item its outcome (empty if it has none), its summary and its named output.
-- Out: for each, 1 if its outcomes were stored.
-- @include workers

-- What Redis spends on one outcome in a slice, beside its text.
local ITEM_BYTES = 100

advertise()

-- `at` is where its items' arguments start.
local function finish(slice, usage, at)
  local head, tenant, batch = slice.head, tenantNamed(slice.tenant), batchOf(slice.head.batch)
  local ended, fields, summaries, bytes, outputBytes, unreceived = {}, {}, {}, 0, 0, 0
  for place = 0, SLICE_ITEMS - 1 do
    local outcome, summary, output = unpack(ARGV, at + 3 * place, at + 3 * place + 2)
    if outcome ~= "" then
      local done = #summaries
      ended[place], fields[2 * done + 1], fields[2 * done + 2], summaries[done + 1] = outcome, place, outcome, summary
      bytes, outputBytes, unreceived = bytes + #outcome, outputBytes + #output, bit.bor(unreceived, bit.lshift(1, place))
    end
  end
  local fits = pinnedBytes(tenant) + bytes + outputBytes <= keptShare() and batch.resultBytes + bytes <= head.maxResultBytes
  if #summaries == 0 or not fits then
    split(slice)
    return 0
  end
  ended.all = #summaries == SLICE_ITEMS
  split(slice, ended)

  slice.state = "succeeded"
  batch.progressAt, batch.resultBytes = math.floor(now), batch.resultBytes + bytes
  count(tenant, "open", -#summaries)
  local key, charge = KEY.run .. slice.id, chargeFor(tenant, "pinned", RECORD_BYTES + bytes + ITEM_BYTES * #summaries, head.keepMs)
  call("HSET", key, "v", VERSION, "state", slice.state, "tenant", slice.tenant, "charge", charge, "unreceived", unreceived, unpack(fields))
  call("PEXPIRE", key, head.keepMs)

  local start, first = head.batch .. "-", firstIndexOf(slice)
  for field = 1, #fields, 2 do
    local place = fields[field]
    local id = string.format("%s%d", start, first + place)
    if head.name then
      storeOutput(head.workflow, id, ARGV[at + 3 * place + 2])
    end
    if head.workflow then
      call("ZREM", KEY.workflowRuns .. head.workflow, id)
    end
    local message = id .. " " .. slice.tenant .. " " .. ended[place]
    tell(slice.watchers, message)
    endItem(slice, tenant, nil, message)
  end
  if head.workflow then
    settleWorkflow(head.workflow, head.workflowTtlMs)
  end
  if head.history then
    recordHistory(slice, summaries, string.match(usage, "^(%d+) (%d+) (%d+)$"))
  end
  return 1
end

local answers = {}
for at = 5, #ARGV, 3 + 3 * SLICE_ITEMS do
  local slice = leasedRun(ARGV[at], ARGV[at + 1])
  answers[#answers + 1] = slice and finish(slice, ARGV[at + 2], at + 3) or 0
end
return respond(answers)
