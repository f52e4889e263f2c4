-- Cancels a run, if it is this caller's and has not ended.
--
-- In:  the caller, and the run's id.
-- @include ending

local run = openRun(ARGV[2])
if run and callerOf(run.tenant) == ARGV[1] then
  stop(run, "cancelled")
end
return respond()
