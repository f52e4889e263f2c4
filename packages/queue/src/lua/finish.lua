-- Stores the outcomes that a worker made. One whose lease has been lost is dropped.
--
-- In:  the worker's id, capacity and appetite, then for each run: id, lease, final state, the run as JSON, its named output.
-- Out: for each run, 1 if its outcome stands.

local worker = ARGV[1]
if call("ZSCORE", prefix .. "workers", worker) then
  offerCapacity(worker, ARGV[2], ARGV[3])
end

local function fitsBatch(head, json)
  noteProgress(head.batch)
  return call("HINCRBY", batchKey(head.batch), "resultBytes", #json) <= head.maxResultBytes
end

local stored = {}
for at = 4, #ARGV, 5 do
  local id, lease, state, json, output = unpack(ARGV, at, at + 4)
  local run = leasedRun(id, lease)
  local stands = run and (not run.head.batch or fitsBatch(run.head, json))
  if stands then
    if output ~= "" then
      call("HSET", workflowKey(run.head.workflow, "outputs"), id, output)
    end
    endWithOutcome(run, state, json)
  elseif run then
    endFor(run, "batch_too_large")
  end
  stored[#stored + 1] = stands and 1 or 0
end
return respond(stored)
