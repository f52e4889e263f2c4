-- Notes that callers have received these outcomes, which may then be dropped when Redis needs the room.
--
-- In:  run ids.
-- @include slice

-- They are dropped in the order in which they would expire, and then in that of their receipt.
local byTenant, receivedAt = {}, whole(now) .. " "
local function receive(id)
  local name, charge = unpack(call("HMGET", KEY.run .. id, "tenant", "charge"))
  if charge then
    local tenant = tenantNamed(name)
    local _, bytes, at = endCharge(tenant, charge)
    call("HDEL", KEY.run .. id, "charge")
    chargeUntil(tenant, "received", bytes, at)
    append(byTenant, name, whole(at))
    append(byTenant, name, receivedAt .. id .. " " .. whole(bytes))
  end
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
for name, members in pairs(byTenant) do
  callWithMany("ZADD", KEY.received .. name, members)
end
return respond({})
