-- Leases offered runs to a worker. Sent twice, as after a cut connection, it gives the same runs again.
--
-- In:  the worker's id, the lease, then run ids.
-- Out: for each run that may start: id, tenant, head, attempts, queued ms, spec, input, sealed credentials, named outputs.
--      An empty input is a large one, for the worker to fetch.

local worker, lease = ARGV[1], ARGV[2]
local claimed = {}

local function claim(run)
  local head = run.head
  local reason = head.workflow and workflowStop(head.workflow)
  if reason then
    return endFor(run, reason)
  elseif expiresAt(run) <= now then
    return expire(run)
  end
  run.lease, run.startedAt, run.attempts = lease, now, (run.attempts or 0) + 1
  move(run, "running", "lease", lease, "startedAt", nowText, "attempts", run.attempts)
  noteProgress(head.batch)
end

if call("ZSCORE", prefix .. "workers", worker) then
  for index = 3, #ARGV do
    local run = openRun(ARGV[index])
    if run and run.state == "offered" then
      claim(run)
    end
    if run and run.state == "running" and run.lease == lease then
      local spec, input, sealed, named = unpack(call("HMGET", runKey(run.id), "spec", "input", "sealed", "named"))
      local queuedMs = decimal(run.startedAt - run.acceptedAt)
      claimed[#claimed + 1] = { run.id, run.tenant, run.headText, tonumber(run.attempts), queuedMs, spec, input, sealed or "", named or "" }
    end
  end
end

-- BullMQ leaves a wake-up behind each job that it hands out, in case there are more. If there are none,
-- following it would take the worker two trips to Redis, just as it starts these runs.
if call("EXISTS", prefix .. "runs:wait") == 0 then
  call("DEL", prefix .. "runs:marker")
end
return respond(claimed)
