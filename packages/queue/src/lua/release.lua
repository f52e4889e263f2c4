-- Takes back runs that a worker will not finish.
--
-- In:  for each run: id, lease, why, and how long to throttle its line if it comes to that. The reasons:
--        memory, sandbox, key, ttl, load   The worker declined it, and none of its code has run.
--        repeat                            There was no room to keep its outcome, or it awaits a tool on a worker that is stopping.
--        lost, lost-called-out             Redis has forgotten its end, and the worker no longer has the outcome.
-- @include workers

-- Runs that lack these wait in a line of their own, so that the tenant's other runs can pass them.
local OWN_LINE = { sandbox = true, key = true }

-- A declined run keeps its TTL and its count of attempts. It goes straight to the other workers, and only when they
-- have probably all declined it does it go back to its line.
local function decline(run, why, pauseMs)
  run.attempts, run.declined = run.attempts - 1, why == "ttl" and run.declined or why
  local reason = whyStopped(run)
  run.startedAt = nowText
  if reason then
    return endFor(run, reason)
  elseif expiresAt(run) <= now then
    return expire(run)
  end
  local declines = call("HINCRBY", KEY.run .. run.id, "declines", 1)
  if declines <= math.min(2 * (call("ZCARD", KEY.workers) - 1), 6) then
    return move(run, "dispatched", "attempts", run.attempts, "declined", run.declined, "lease", "")
  end
  if OWN_LINE[why] and not run.head.batch then
    countSlots(lineOfRun(run), -1)
    run.line = why
    countSlots(lineOfRun(run), 1)
  end
  move(run, "waiting", "attempts", run.attempts, "declined", run.declined, "lease", "", "declines", 0, "line", run.line)
  throttle(lineOfRun(run), pauseMs)
end

for at = 1, #ARGV, 4 do
  local id, lease, why, pauseMs = unpack(ARGV, at, at + 3)
  local run = leasedRun(id, lease)
  if run and why == "repeat" then
    takeBack(run, true)
    throttle(lineOfRun(run), pauseMs)
  elseif run and string.find(why, "^lost") then
    if why == "lost-called-out" then
      call("HSET", KEY.run .. id, "calledOut", 1)
    end
    takeBack(run, false)
  elseif run then
    decline(run, why, pauseMs)
  end
end
return respond({})
