-- A run's tool calls, and the caller's answers. They are stored so that a run can be repeated without asking twice.
--
-- Calls are numbered from 1, in the order in which the code makes them, and that number is a call's id. Each answer is
-- stored with its place among the run's answers, as a repeat must get them in the same order to make the same calls.
-- Both count as the tenant's queued bytes.
-- @include run

local CALL_BYTES = 100

-- Returns whether the tenant had room.
local function chargeRun(run, bytes)
  local tenant = tenantNamed(run.tenant)
  local fits = hasQueueRoom(tenant, bytes + CALL_BYTES)
  if fits then
    count(tenant, "bytes", bytes + CALL_BYTES)
    call("HINCRBY", KEY.run .. run.id, "bytes", bytes + CALL_BYTES)
  end
  return fits
end

-- `pending` is the numbers of the calls that have no answer, each with a space after it.
local function setPending(run, pending, moreBytes)
  call("HSET", KEY.run .. run.id, "pending", pending)
  call("HINCRBY", KEY.run .. run.id, "pendingBytes", moreBytes)
end
