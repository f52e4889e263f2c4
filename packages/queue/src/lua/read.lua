-- Reads runs, and can have a process told of their changes from now on. Another caller's run is as good as absent.
--
-- In:  the process's inbox, then for each run: the caller, the id, what to watch ("", "end" or "events"), and the
--      offset of the first event wanted.
-- Out: the time, then for each run 0, or its fields and, unless they are large, its events and its pending calls; and
--      whether a watched run is held up by its tenant's uncollected outcomes.
-- @include slice

local inbox = ARGV[1]
local MAX_INLINE_BYTES = 16384

-- While a tenant has too many uncollected outcomes its runs wait, but the caller may be waiting for just this one before
-- it collects any. Such runs are let through, one at a time.
local function expedite(run)
  local tenant, line = tenantNamed(run.tenant), lineOfRun(run)
  if not isFull(tenant) or tenant.overdraft > 0 then
    return
  end
  -- Runs that are only holding their outcomes have slots, but are not running.
  local room = math.min(headroom(tenant) + tenant.holding, headroom(line) + line.holding, totals().capacity - totals().slots)
  local earlier = call("HGET", tenant.key, "expedited")
  if room > 0 and not (earlier and HOLDS_SLOT[call("HGET", KEY.run .. earlier, "state")]) then
    call("HSET", tenant.key, "expedited", run.id)
    move(run, "dispatched", "expedited", 1)
  end
end

local function watch(run, what)
  local key = KEY.run .. run.id
  addWatcher(key, "watchers", run.watchers, inbox)
  call("HSET", key, "wantedAt", nowText)
  if what == "events" then
    call("HSET", key, "streamed", 1)
  end
  if run.state == "waiting" then
    expedite(run)
  end
end

local function pendingCalls(id, pending)
  local calls = {}
  for number in string.gmatch(pending, "%d+") do
    calls[#calls + 1] = call("HGET", KEY.calls .. id, number)
  end
  return table.concat(calls, ",")
end

local function fieldsOf(id)
  return call("HMGET", KEY.run .. id, "v", "state", "tenant", "head", "reason", "attempts", "acceptedAt", "startedAt", "endedAt", "outcome", "eventBytes", "calls", "callBytes", "pending", "pendingBytes", "stop")
end

-- A run's fields, and the id of the record that they are from. An item in a slice is queued until it has its outcome.
local function recordOf(id)
  local fields = fieldsOf(id)
  if fields[1] then
    return not isSlice(id) and fields, id
  end
  local slice, place = sliceOf(id)
  fields = slice and fieldsOf(slice) or {}
  if NEXT_STATES[fields[2]] then
    fields[2], fields[6] = "waiting", false
    return place < runsIn(slice) and fields, slice
  end
  local range = fields[10] and cjson.decode(fields[10])[place + 1]
  fields[10] = range and call("GETRANGE", valueKey(slice, "outcome"), range[1], range[2]) or ""
  return fields[10] ~= "" and fields, slice
end

local function read(caller, id, what, from)
  local fields, recordId = recordOf(id)
  if not fields or callerOf(fields[3] or "") ~= caller then
    return 0
  end
  local run = what ~= "" and NEXT_STATES[fields[2]] and openRun(recordId)
  if run then
    watch(run, what)
  end
  -- A run that is being stopped wants no more answers.
  fields[14] = not fields[16] and fields[14] or ""
  local isAsking = fields[14] ~= ""
  local needsEvents = what == "events" or isAsking or not (fields[10] or run)
  local eventBytes = (tonumber(fields[11]) or 0) - from
  fields[16] = needsEvents and eventBytes > 0 and eventBytes <= MAX_INLINE_BYTES and call("GETRANGE", KEY.events .. id, from, -1)
  fields[17] = isAsking and what ~= "events" and tonumber(fields[15]) <= MAX_INLINE_BYTES and pendingCalls(id, fields[14])
  fields[18] = run and (run.holding or (run.state == "waiting" and isFull(tenantNamed(run.tenant)))) and "1"
  for index = 1, 18 do
    fields[index] = fields[index] or ""
  end
  return fields
end

local answers = { nowText }
for at = 2, #ARGV, 4 do
  answers[#answers + 1] = read(unpack(ARGV, at, at + 3))
end
return respond(answers)
