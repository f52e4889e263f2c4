-- Reserves room for the large values of a request, before they are written.
--
-- In:  limits (JSON), the tenant, the number of runs, their bytes, and the idempotency key if there is one.
-- Out: "reserved RESERVATION", "known" if the key has been used and nothing need be written, or a refusal as accept.lua gives.
-- @include admission

local tenant, runs, bytes = tenantNamed(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
if ARGV[5] and call("EXISTS", KEY.idempotency .. ARGV[5]) == 1 then
  return respond("known")
end
return respond(refusalFor(tenant, runs, bytes) or "reserved " .. reserve(tenant, "bytes", bytes))
