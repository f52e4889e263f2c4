-- Adds to the events of running runs. An event that is there already, from before a repeat, is skipped.
--
-- In:  for each event: run id, lease, type, how far it takes stdout or the yielded values, its JSON.

for at = 1, #ARGV, 5 do
  local id, lease, type, reach, json = unpack(ARGV, at, at + 4)
  local run = leasedRun(id, lease)
  local reached = run and run.reach and cjson.decode(run.reach) or {}
  if run and tonumber(reach) > (reached[type] or 0) then
    reached[type] = tonumber(reach)
    call("HSET", runKey(id), "reach", cjson.encode(reached))
    call("RPUSH", prefix .. "events:" .. id, json)
    if call("HEXISTS", runKey(id), "streamed") == 1 then
      tellWatchers(run, id)
    end
  end
end
return respond()
