-- The workers that take from this partition, and what becomes of a run whose worker is gone.
-- @include ending

local MAX_LOSSES = 3

-- Takes a run from a worker that no longer has it. One that gave it up in good order is not held against the run.
local function takeBack(run, orderly)
  if isSlice(run.id) then
    return split(run)
  end
  local calledOut, earlierLosses = unpack(call("HMGET", KEY.run .. run.id, "calledOut", "losses"))
  local losses = (earlierLosses or 0) + (orderly and 0 or 1)
  local reason = whyStopped(run)
    or (calledOut and not run.head.retrySafe and "called_out")
    or (losses > MAX_LOSSES and "kills_workers")
  if reason then
    return endFor(run, reason)
  end
  run.queuedAt = now
  move(run, "waiting", "losses", losses, "queuedAt", nowText, "lease", "")
  report(run, "repeated")
end

local function setCapacity(worker, capacity, prefetch, kept)
  local all, was = totals(), loadCounters(KEY.worker .. worker, { "capacity", "prefetch", "reserve" })
  for name, value in pairs({ capacity = capacity, prefetch = prefetch, reserve = kept }) do
    all[name], was[name] = all[name] + value - was[name], tonumber(value)
  end
  saveCounters(was)
end

-- The scripts that a worker calls most start with its id and what it advertises: the slots that it has for this
-- partition, how many of them it could make use of soon, and how many it keeps for quiet tenants.
-- Returns whether the worker is still in the fleet.
local function advertise()
  local isMember = call("ZSCORE", KEY.workers, ARGV[1])
  if isMember then
    setCapacity(unpack(ARGV, 1, 4))
  end
  return isMember
end

local function removeWorker(worker, orderly)
  setCapacity(worker, 0, 0, 0)
  for _, id in ipairs(call("HKEYS", KEY.leases .. worker)) do
    local run, isLater = openRun(id)
    if run then
      takeBack(run, orderly)
    elseif isLater then
      -- The sweep of the release that wrote it will find that its worker has gone.
      call("ZADD", KEY.due, whole(now), id)
    end
  end
  call("ZREM", KEY.workers, worker)
  call("DEL", KEY.worker .. worker, KEY.leases .. worker, KEY.stops .. worker)
end
