-- Renews a worker's lease on its runs, or registers the worker.
--
-- In:  the worker's id, capacity, appetite, "join" or "renew", and how many stops it has been given so far.
-- Out: 0 if the worker has been given up for dead, or else the runs that it should stop, each as "ID REASON".

local worker = ARGV[1]
if ARGV[4] ~= "join" and not call("ZSCORE", prefix .. "workers", worker) then
  return respond()
end
call("ZADD", prefix .. "workers", now + LEASE_MS, worker)
offerCapacity(worker, ARGV[2], ARGV[3])

-- Each stop is given until the worker has said, by its count, that it has heard.
local stops = prefix .. "stops:" .. worker
local heard = tonumber(ARGV[5]) - (call("HGET", prefix .. "worker:" .. worker, "stopsHeard") or 0)
if heard > 0 then
  call("LTRIM", stops, heard, -1)
  call("HSET", prefix .. "worker:" .. worker, "stopsHeard", ARGV[5])
end
return respond(call("LRANGE", stops, 0, -1))
