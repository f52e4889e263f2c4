-- Notes that callers have received these outcomes, which may then be dropped when Redis needs the room.
--
-- In:  run ids.
-- @include slice

local GROUP_RUNS, GROUP_BYTES = 32, 65536

-- Small outcomes of one tenant that expire together are listed, and dropped, as one group. `growing` has the last group
-- for each such charge.
local groups, growing = {}, {}
local function receive(id)
  local tenant, charge = unpack(call("HMGET", KEY.run .. id, "tenant", "charge"))
  if not charge then
    return
  end
  call("HDEL", KEY.run .. id, "charge")
  local counter, bytes, at = parseCharge(charge)
  local name = string.format("%s %d %s", counter, at, tenant)
  local group = growing[name]
  if not group or #group == GROUP_RUNS or group.bytes + bytes > GROUP_BYTES then
    group = { tenant = tenant, counter = counter, at = at, bytes = 0 }
    growing[name], groups[#groups + 1] = group, group
  end
  group[#group + 1], group.bytes = id, group.bytes + bytes
end

-- A slice has a bit for each outcome that nobody has received, and counts as received when none is left.
local unreceived = {}
for _, id in ipairs(ARGV) do
  local slice, place = sliceOf(id)
  local bits = slice and (unreceived[slice] or tonumber(call("HGET", KEY.run .. slice, "unreceived")))
  if bits and bit.band(bits, bit.lshift(1, place)) ~= 0 then
    unreceived[slice] = bit.bxor(bits, bit.lshift(1, place))
  else
    receive(id)
  end
end
for slice, bits in pairs(unreceived) do
  call("HSET", KEY.run .. slice, "unreceived", bits)
  if bits == 0 then
    receive(slice)
  end
end

-- They are dropped in the order in which they would expire, and then in that of their receipt.
for _, group in ipairs(groups) do
  local tenant = tenantNamed(group.tenant)
  refund(tenant, group.counter, group.bytes, group.at)
  chargeUntil(tenant, "received", group.bytes, group.at)
  call("ZADD", KEY.received .. tenant.name, whole(group.at), string.format("%d %s %d", now, table.concat(group, ","), group.bytes))
end
return respond({})
