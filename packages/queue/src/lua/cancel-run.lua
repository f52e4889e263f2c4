-- Cancels a run, if it is this caller's and has not ended.
--
-- In:  the run's id, and what the caller's tenants start with.

local run = openRun(ARGV[1])
if run and string.sub(run.tenant, 1, #ARGV[2]) == ARGV[2] then
  stop(run, "cancelled")
end
return respond()
