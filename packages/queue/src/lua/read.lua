-- Reads runs, and can have a process told of their changes from now on.
--
-- In:  the process's inbox, then for each run: id, what to watch ("", "end" or "events"), the first event wanted.
-- Out: the time, then for each run its fields and its events.

local inbox = ARGV[1]
local answers = { nowText }
for at = 2, #ARGV, 3 do
  local id, watch, firstEvent = unpack(ARGV, at, at + 2)
  local key = runKey(id)
  local run = watch ~= "" and openRun(id)
  if run and not string.find(run.watchers, inbox, 1, true) then
    call("HSET", key, "watchers", run.watchers .. " " .. inbox)
  end
  if run and watch == "events" then
    call("HSET", key, "streamed", 1)
  end
  local fields = call("HMGET", key, "v", "state", "tenant", "run", "head", "reason", "attempts", "acceptedAt", "startedAt", "endedAt")
  for index = 1, #fields do
    fields[index] = fields[index] or ""
  end
  local needsEvents = watch == "events" or (fields[4] == "" and not (run and watch == "end"))
  answers[#answers + 1] = { fields, needsEvents and call("LRANGE", prefix .. "events:" .. id, firstEvent, -1) or {} }
end
return respond(answers)
