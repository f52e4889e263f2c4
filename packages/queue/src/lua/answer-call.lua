-- Stores a caller's answer to a tool call, whether or not a worker has the run. The first answer stands.
--
-- In:  the caller, the run's id, the call's number, and the answer.
-- Out: "stands" if the call has an answer or its run has ended, "no-run", "no-call" or "full".
-- @include calls

local MAX_PUBLISHED_BYTES = 16384

local caller, id, number, answer = unpack(ARGV)
local tenant, calls, pending = unpack(call("HMGET", KEY.run .. id, "tenant", "calls", "pending"))
if not tenant or callerOf(tenant) ~= caller then
  return respond("no-run")
elseif not string.find(number, "^[1-9]%d*$") or tonumber(number) > (tonumber(calls) or 0) then
  return respond("no-call")
end

local run = openRun(id)
local others, found = string.gsub(pending or "", "%f[%d]" .. number .. " ", "")
if not run or found == 0 then
  return respond("stands")
elseif not chargeRun(run, #answer) then
  return respond("full")
end
local placed = call("HINCRBY", KEY.run .. id, "answers", 1) .. " " .. answer
call("HSET", KEY.answers .. id, number, placed)
setPending(run, others, -call("HSTRLEN", KEY.calls .. id, number))
if run.state == "running" then
  tell(workerOf(run), id .. " answered " .. number .. (#placed <= MAX_PUBLISHED_BYTES and " " .. placed or ""))
end
return respond("stands")
