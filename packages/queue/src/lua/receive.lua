-- Notes that callers have received these outcomes, which may then be dropped when Redis needs the room.
--
-- In:  run ids.
-- @include run

local byTenant = {}
for _, id in ipairs(ARGV) do
  local name, charge = unpack(call("HMGET", KEY.run .. id, "tenant", "charge"))
  if charge then
    local tenant, bytes, at = tenantNamed(name), string.match(charge, " (%d+) (%d+)$")
    call("HDEL", KEY.run .. id, "charge")
    endCharge(tenant, charge)
    chargeUntil(tenant, "received", tonumber(bytes), tonumber(at))
    append(byTenant, name, at)
    append(byTenant, name, id .. " " .. bytes)
  end
end
for name, members in pairs(byTenant) do
  callWithMany("ZADD", KEY.received .. name, members)
end
return respond({})
