-- Reserves room for large outcomes, before they are written.
--
-- In:  for each: run id, lease, and the bytes of its outcome and its named output.
-- Out: for each, "reserved RESERVATION", "wait", "never", or "dropped" if the lease has been lost.
-- @include outcome-room

local answers = {}
for at = 1, #ARGV, 3 do
  local run, bytes = leasedRun(ARGV[at], ARGV[at + 1]), tonumber(ARGV[at + 2])
  local room = run and roomForOutcome(run, bytes) or "dropped"
  local isCounter = room == "pinned" or room == "overdraft"
  answers[#answers + 1] = isCounter and "reserved " .. reserve(tenantNamed(run.tenant), room, bytes) or room
end
return respond(answers)
