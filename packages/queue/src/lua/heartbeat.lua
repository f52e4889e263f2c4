-- Renews a worker's lease on its runs, or registers the worker.
--
-- In:  what `advertise` reads; "join", "renew", or "audit" to renew and list its runs; how many stops it has been given
--      so far; 1 if it has a sandbox; and all of its slots.
-- Out: 0 if the worker has been given up for dead. Otherwise the runs that it should stop, each as "ID REASON", and for
--      an audit the id and the lease of each run that it holds.
-- @include workers

local worker, mode, key = ARGV[1], ARGV[5], KEY.worker .. ARGV[1]
if mode ~= "join" and not call("ZSCORE", KEY.workers, worker) then
  return respond()
end
call("ZADD", KEY.workers, whole(now + LEASE_MS), worker)
advertise()
if mode == "join" then
  call("HSET", key, "v", VERSION, "sandbox", ARGV[7], "concurrency", ARGV[8])
end

-- Each stop is given until the worker has said, by its count, that it has heard.
local heard = tonumber(ARGV[6]) - (call("HGET", key, "stopsHeard") or 0)
if heard > 0 then
  call("LTRIM", KEY.stops .. worker, heard, -1)
  call("HSET", key, "stopsHeard", ARGV[6])
end
return respond({ call("LRANGE", KEY.stops .. worker, 0, -1), mode == "audit" and call("HGETALL", KEY.leases .. worker) or {} })
