-- Adds to the events of running runs, which are lines of JSON in one string. An event that is there already, from
-- before a repeat, is skipped. Events count as the tenant's queued bytes. Once one does not fit, the run stores no
-- more, and its readers get the rest with its outcome.
--
-- In:  for each event: run id, lease, type, how far it takes stdout or the yielded values, its JSON.
-- @include run

for at = 1, #ARGV, 5 do
  local id, lease, type, offset, json = unpack(ARGV, at, at + 4)
  local run, key = leasedRun(id, lease), KEY.run .. id
  local stored, isCut, streamed = unpack(run and call("HMGET", key, type .. "Offset", "eventsCut", "streamed") or {})
  if run and not isCut and tonumber(offset) > (tonumber(stored) or 0) then
    local tenant = tenantNamed(run.tenant)
    if hasQueueRoom(tenant, #json) then
      count(tenant, "bytes", #json)
      call("HSET", key, type .. "Offset", offset, "eventBytes", call("APPEND", KEY.events .. id, json))
      tell(streamed and run.watchers, id .. " " .. run.tenant)
    else
      call("HSET", key, "eventsCut", 1)
    end
  end
end
return respond({})
