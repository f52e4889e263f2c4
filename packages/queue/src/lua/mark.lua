-- Notes something on running runs: that one has called out, or its number of attempts.
--
-- In:  for each mark: run id, lease, field, value.
-- Out: for each, 1 if the run is still the worker's to go on with.
-- @include ending

local answers = {}
for at = 1, #ARGV, 4 do
  local id, lease, field, value = unpack(ARGV, at, at + 3)
  local run = leasedRun(id, lease)
  local reason = run and whyStopped(run)
  if reason then
    stop(run, reason)
  elseif run then
    call("HSET", KEY.run .. id, field, value)
  end
  answers[#answers + 1] = run and not reason and 1 or 0
end
return respond(answers)
