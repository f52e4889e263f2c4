-- Stores a run's tool calls, and gives the answers that there are. A call that an earlier attempt stored is not stored
-- again. If it was another call, the run is stopped.
--
-- In:  run id, lease, then for each call its number and its JSON, which is empty if only the answer is wanted.
-- Out: for each, "PLACE ANSWER", "pending", "unknown" if it has no room or has been forgotten, or "dropped".
-- @include ending
-- @include calls

local MAX_REPLY_BYTES = 2097152

local id, run = ARGV[1], leasedRun(ARGV[1], ARGV[2])
local replies, replyBytes, isFull, hasNew = {}, 0, false, false

local function storeCall(number, json)
  isFull = isFull or not chargeRun(run, #json)
  if not isFull then
    local pending, calls = unpack(call("HMGET", KEY.run .. id, "pending", "calls"))
    call("HSET", KEY.calls .. id, number, json)
    call("HSET", KEY.run .. id, "calls", math.max(tonumber(calls) or 0, number))
    call("HINCRBY", KEY.run .. id, "callBytes", #json)
    setPending(run, (pending or "") .. number .. " ", #json)
    hasNew = true
  end
  return isFull and "unknown" or "pending"
end

local function replyTo(number, json)
  if not run or run.stop then
    return "dropped"
  elseif call("HEXISTS", KEY.calls .. id, number) == 0 then
    return json == "" and "unknown" or storeCall(number, json)
  elseif json ~= "" and json ~= call("HGET", KEY.calls .. id, number) then
    stop(run, "diverged")
    run = nil
    return "dropped"
  end
  local answer = replyBytes < MAX_REPLY_BYTES and call("HGET", KEY.answers .. id, number)
  replyBytes = replyBytes + #(answer or "")
  return answer or "pending"
end

for at = 3, #ARGV, 2 do
  replies[#replies + 1] = replyTo(ARGV[at], ARGV[at + 1])
end
if run and hasNew then
  tell(run.watchers, id .. " " .. run.tenant)
end
return respond(replies)
