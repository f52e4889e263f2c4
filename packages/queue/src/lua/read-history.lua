-- Finds summaries in some of a caller's indexes. It reads them all at one moment, so a reader that goes forward misses none.
--
-- In:  the caller; what follows the caller in the indexes' names; the statuses, with spaces between; "after" or "before";
--      a sequence number, which is left out; and the most to find.
-- Out: the sequence numbers, up to that many for each status; the newest that there is; and of the caller's summaries that have been
--      dropped, the newest and when one last was.
-- @include base

local caller, scope, statuses, direction, from, limit = unpack(ARGV)
local numbers = {}
for status in string.gmatch(statuses, "%S+") do
  local index = KEY.history .. status .. ":" .. caller .. scope
  local found = direction == "after" and call("ZRANGEBYSCORE", index, "(" .. from, "+inf", "LIMIT", 0, limit)
    or call("ZREVRANGEBYSCORE", index, "(" .. from, "-inf", "LIMIT", 0, limit)
  for _, number in ipairs(found) do
    numbers[#numbers + 1] = tonumber(number)
  end
end
local dropped = call("HMGET", KEY.historyDropped .. caller, "newest", "at")
return respond({ numbers, tonumber(call("HGET", KEY.totals, "lastSummary")) or 0, tonumber(dropped[1]) or 0, tonumber(dropped[2]) or 0 })
