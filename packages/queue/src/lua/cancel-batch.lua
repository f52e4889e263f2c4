-- Cancels some of a batch's items, if it is this caller's. From the first call on, none of them starts.
--
-- In:  the caller, the batch's id, and the index to go on from.
-- Out: the index to go on from, or 0 when there are no more.
-- @include ending

local id, first = ARGV[2], tonumber(ARGV[3])
local tenant, total = unpack(call("HMGET", KEY.batch .. id, "tenant", "total"))
if not tenant or callerOf(tenant) ~= ARGV[1] or batchOf(id).open == 0 then
  return respond()
end
batchOf(id).stopped = 1
local last = math.min(first + 500, tonumber(total))
for index = first, last - 1 do
  local run = openItem(id .. "-" .. index)
  if run then
    stop(run, "cancelled")
  end
end
return respond(last < tonumber(total) and last or 0)
