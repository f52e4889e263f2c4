-- Finds summaries in some of a caller's indexes. It reads them all at one moment, so a reader that goes forward misses none.
--
-- In:  the caller; what follows the caller in the indexes' names; the statuses, with spaces between; "after" or "before";
--      a sequence number, which is left out; and the most to find.
-- Out: packs that hold at least that many for each status, each as its name, its first number, and the lowest and the
--      highest that are wanted; the newest number that there is; and of the caller's summaries that have been dropped,
--      the newest and when one last was.
-- @include base

local caller, scope, statuses, direction, from, limit = unpack(ARGV)
local found, isForward = {}, direction == "after"
from, limit = tonumber(from), tonumber(limit)
for status in string.gmatch(statuses, "%S+") do
  local index, room = KEY.history .. status .. ":" .. caller .. scope, limit
  -- A pack is listed by its last number, so one that starts before `from` can be listed a little after it.
  local packs = isForward and call("ZRANGEBYSCORE", index, whole(from + 1), "+inf", "LIMIT", 0, limit)
    or call("ZREVRANGEBYSCORE", index, whole(from + PACK_SUMMARIES), "-inf", "LIMIT", 0, limit + PACK_SUMMARIES + 1)
  for _, pack in ipairs(packs) do
    local last, first = numbersIn(pack)
    local low, high = isForward and math.max(first, from + 1) or first, isForward and last or math.min(last, from - 1)
    if low <= high and room > 0 then
      found[#found + 1], room = { pack, first, low, high }, room - (high - low + 1)
    end
  end
end
local dropped = call("HMGET", KEY.historyDropped .. caller, "newest", "at")
return respond({ found, tonumber(call("HGET", KEY.totals, "lastSummary")) or 0, tonumber(dropped[1]) or 0, tonumber(dropped[2]) or 0 })
