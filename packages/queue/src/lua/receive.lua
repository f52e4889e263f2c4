-- Notes that callers have received these outcomes, which may then be dropped when Redis needs the room.
--
-- In:  run ids.
-- @include run

-- They are dropped in the order in which they would expire, and then in that of their receipt.
local byTenant = {}
for _, id in ipairs(ARGV) do
  local name, charge = unpack(call("HMGET", KEY.run .. id, "tenant", "charge"))
  if charge then
    local tenant = tenantNamed(name)
    local _, bytes, at = endCharge(tenant, charge)
    call("HDEL", KEY.run .. id, "charge")
    chargeUntil(tenant, "received", bytes, at)
    append(byTenant, name, whole(at))
    append(byTenant, name, whole(now) .. " " .. id .. " " .. bytes)
  end
end
for name, members in pairs(byTenant) do
  callWithMany("ZADD", KEY.received .. name, members)
end
return respond({})
