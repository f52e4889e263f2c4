-- What every script starts with: the time, and what it will tell its caller and other processes.
-- @include keys

local call = redis.call

local VERSION = "2"
local LEASE_MS = 10000

local time = call("TIME")
local now = time[1] * 1000 + time[2] / 1000

-- Lua would round a number that is joined to a string, and Redis one that is returned.
local function decimal(number)
  return string.format("%.3f", number)
end

local nowText = decimal(now)

-- Sorted sets are several times faster with whole numbers as scores.
local function whole(number)
  return string.format("%d", math.ceil(number))
end

-- For the caller: the runs to put on BullMQ, and the runs that were ended or repeated without a worker's say.
local dispatched, incidents = {}, {}

-- The caller sweeps again by the earliest time that this script has set.
local nextDue = now + 60000
local function schedule(key, at, member)
  nextDue = math.min(nextDue, at)
  call("ZADD", key, whole(at), member)
end

-- Lua can pass a command only a few thousand arguments. Pairs stay together.
local function callWithMany(command, key, arguments)
  for first = 1, #arguments, 2000 do
    call(command, key, unpack(arguments, first, math.min(first + 1999, #arguments)))
  end
end

local function append(lists, name, item)
  local list = lists[name] or {}
  lists[name] = list
  list[#list + 1] = item
end

-- Lines are gathered by the inboxes that they are for, so that a process usually gets one message for the whole script.
local messages = {}

local function tell(inboxes, line)
  if inboxes and inboxes ~= "" then
    append(messages, inboxes, line)
  end
end

local function addWatcher(key, field, inboxes, inbox)
  if not string.find(inboxes or "", inbox, 1, true) then
    call("HSET", key, field, (inboxes or "") .. " " .. inbox)
  end
end

-- A library that puts off its writes until the script ends adds a function here. The last to be added runs first,
-- so a library finishes before those that it includes.
local finalizers = {}

-- What the caller learns of the partition, if the script has read it: see counters.lua.
local partitionState = {}

-- What every script ends with.
local function respond(result)
  for index = #finalizers, 1, -1 do
    finalizers[index]()
  end
  for inboxes, lines in pairs(messages) do
    local message = table.concat(lines, "\n")
    for inbox in string.gmatch(inboxes, "%S+") do
      call("SPUBLISH", KEY.inbox .. inbox, message)
    end
  end
  return { result or 0, dispatched, incidents, math.max(math.ceil(nextDue - now), 0), partitionState }
end
