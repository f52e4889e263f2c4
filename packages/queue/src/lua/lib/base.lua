-- What every script starts with. KEYS[1] is the queue's prefix, whose hash tag all of its keys share.
local prefix = KEYS[1]
local call = redis.call

local VERSION = "1"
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
local offered, incidents = {}, {}

-- Messages are gathered, so that each process gets one for the whole script.
local messages = {}
local function tell(inbox, line)
  local lines = messages[inbox] or {}
  messages[inbox] = lines
  lines[#lines + 1] = line
end

local function publish()
  for inbox, lines in pairs(messages) do
    call("PUBLISH", prefix .. "inbox:" .. inbox, table.concat(lines, "\n"))
  end
end
