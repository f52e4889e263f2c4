-- Reads what the namespace holds, and records this release's format if it holds nothing. It runs under the namespace's
-- own hash tag, which is also that of the only partition, if there is only one.
--
-- Format version 1 has no record of this kind, and its processes would damage later records. They are locked out by
-- giving two keys that their scripts start by reading a type on which those scripts fail.
--
-- In:  the number of partitions for a new deployment.
-- Out: "ready VERSION PARTITIONS", "migrating STEP", or "in-use" while a process of version 1 is alive.
-- @include base

local deployment, oldTotals, oldSweptAt = prefix .. "deployment", prefix .. "fleet", prefix .. "swept-at"

if call("EXISTS", deployment) == 0 then
  if now - (tonumber(call("GET", oldSweptAt)) or 0) < 2500 then
    return respond("in-use")
  end
  local isVersion1 = call("TYPE", oldTotals).ok == "hash"
  call("DEL", oldTotals, oldSweptAt)
  call("SET", oldTotals, "replaced in format version 2")
  call("HSET", oldSweptAt, "replaced", "in format version 2")
  call("HSET", deployment, "v", VERSION, "partitions", isVersion1 and 1 or ARGV[1], "migrating", isVersion1 and 1 or 0)
end
local version, partitions, step = unpack(call("HMGET", deployment, "v", "partitions", "migrating"))
return respond(version == VERSION and step ~= "0" and "migrating " .. step or "ready " .. version .. " " .. partitions)
