-- Cancels a run, if it is this caller's and has not ended.
--
-- In:  the caller, and the run's id.
-- @include ending

local record = openRun(ARGV[2]) or openRun(sliceOf(ARGV[2]) or "")
local run = record and callerOf(record.tenant) == ARGV[1] and openItem(ARGV[2])
if run then
  stop(run, "cancelled")
end
return respond()
