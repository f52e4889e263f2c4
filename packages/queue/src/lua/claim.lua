-- Leases dispatched runs to a worker. Sent twice, as after a cut connection, it gives the same runs again.
--
-- In:  what `advertise` reads, the lease, how many runs the worker can take without its reserve, then run ids.
-- Out: for each run that may start: id, tenant, head, attempts, when it was accepted, queued ms, the rest of its TTL,
--      spec, input, sealed credentials, and 1 if it was expedited.
-- @include workers

local lease, sharedRoom = ARGV[5], tonumber(ARGV[6])
local claimed = {}

-- As `freeSlots` decides, but for this worker's own reserve.
local function mayUseReserve(run)
  local tenant, reserved = tenantNamed(run.tenant), math.floor(ARGV[4])
  local isWithinHalf = #claimed - sharedRoom < reserved - math.floor(reserved / 2)
  return (tenant.slots <= reserveQuota() and (isWithinHalf or not hasBacklog(tenant)))
    or call("HEXISTS", KEY.run .. run.id, "expedited") == 1
end

local function claim(run)
  local reason = whyStopped(run)
  if reason then
    return endFor(run, reason)
  elseif expiresAt(run) <= now then
    return expire(run)
  elseif #claimed >= sharedRoom and not mayUseReserve(run) then
    -- Another partition's runs have taken the room that this one was dispatched for.
    return move(run, "waiting")
  end
  run.lease, run.startedAt, run.attempts = lease, now, (run.attempts or 0) + 1
  move(run, "running", "lease", lease, "startedAt", nowText, "attempts", run.attempts)
  -- A batch whose items are only ever declined is making no progress.
  if run.head.batch and not run.declined then
    batchOf(run.head.batch).progressAt = math.floor(now)
  end
end

if advertise() then
  for index = 7, #ARGV do
    local run = openRun(ARGV[index])
    if run and run.state == "dispatched" then
      claim(run)
    end
    if run and run.state == "running" and run.lease == lease then
      local spec, input, sealed, expedited = unpack(call("HMGET", KEY.run .. run.id, "spec", "input", "sealed", "expedited"))
      claimed[#claimed + 1] = {
        run.id, run.tenant, run.head.text, tonumber(run.attempts), run.acceptedAt, decimal(run.startedAt - run.acceptedAt),
        math.ceil(expiresAt(run) - now), spec, input, sealed or "", expedited and 1 or 0,
      }
    end
  end
end

-- BullMQ leaves a wake-up behind each job that it hands out, in case there are more. If there are none,
-- following it would take the worker two trips to Redis, just as it starts these runs.
if call("EXISTS", KEY.bullWait) == 0 then
  call("DEL", KEY.bullMarker)
end
return respond(claimed)
