-- Stores the outcomes that a worker made.
--
-- In:  what `advertise` reads, then for each run: id, lease, final state, the run as JSON, its named output (or, if it
--      failed, why), its summary, "ENDED-AT RUN-US CPU-US", how many like it make a good slice, and its reservation
--      if it has large values. Those are under keys that end in the lease, so that a worker which has lost a run cannot
--      overwrite another's.
-- Out: for each, "stored", "dropped" if the lease has been lost, "lost" if a large value has gone, or as `roomForOutcome`.
-- @include workers
-- @include outcome-room

advertise()

local function fitsBatch(head, bytes)
  local batch = batchOf(head.batch)
  batch.progressAt, batch.resultBytes = math.floor(now), batch.resultBytes + bytes
  return batch.resultBytes <= head.maxResultBytes
end

-- `staged` maps each part that is large to its key.
local function finish(run, staged, state, outcome, output, summary, usage, sliceSize, reservation)
  local head, bytes = run.head, sizeOf(outcome)
  local counter = reservation ~= "" and endCharge(tenantNamed(run.tenant), reservation)
    or roomForOutcome(run, bytes + #output)
  if counter == "wait" or counter == "never" then
    return counter
  end
  for _, key in pairs(staged) do
    if call("EXISTS", key) == 0 then
      return "lost"
    end
  end
  if head.batch and not fitsBatch(head, bytes) then
    endFor(run, "batch_too_large")
    return "dropped"
  end

  for part, key in pairs(staged) do
    call("RENAME", key, valueKey(run.id, part))
  end
  if staged.output then
    call("PERSIST", valueKey(run.id, "output"))
  end
  if staged.outcome then
    call("PEXPIRE", valueKey(run.id, "outcome"), head.keepMs)
  elseif bytes > MAX_INLINE_BYTES then
    call("SET", valueKey(run.id, "outcome"), outcome, "PX", head.keepMs)
    outcome = "@" .. bytes
  end
  if head.name and state == "succeeded" then
    storeOutput(head.workflow, run.id, output)
  end
  local failure = state ~= "succeeded" and output
  endRun(run, { state = state, bytes = bytes, counter = counter, failure = failure, outcome = sliceSize .. " " .. outcome }, "outcome", outcome)
  if head.history then
    recordHistory(run, { summary }, string.match(usage, "^(%d+) (%d+) (%d+)$"))
  end
  return "stored"
end

local answers = {}
for at = 5, #ARGV, 9 do
  local id, lease, _, outcome, output = unpack(ARGV, at, at + 4)
  local staged = {
    outcome = isLarge(outcome) and valueKey(id, "outcome:" .. lease) or nil,
    output = isLarge(output) and valueKey(id, "output:" .. lease) or nil,
  }
  local run = leasedRun(id, lease)
  answers[#answers + 1] = run and finish(run, staged, unpack(ARGV, at + 2, at + 8)) or "dropped"
  for _, key in pairs(staged) do
    call("UNLINK", key)
  end
end
return respond(answers)
