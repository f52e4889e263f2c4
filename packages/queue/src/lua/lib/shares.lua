-- Decides whose run gets the next free slot.
--
-- If runs simply went onto BullMQ as they came, one tenant's backlog would stand in front of everyone else's. So they
-- wait here, and go onto BullMQ only when a slot is free. A run holds its slot from then until it ends.
--
-- A tenant's runs wait in lines: one for its single runs, one for each of its batches, and one for the runs that need
-- something which workers may lack, such as a sandbox. A free slot goes to the tenant that holds fewest, since equal
-- slots are equal worker-seconds however long each run takes, and within that tenant to the line that holds fewest.
-- The backlog ranks the tenants that are ready for a slot, and each tenant's `lines` ranks its lines that are.
--
-- When workers decline a line's runs, the line is throttled: it may hold no more slots than it holds now. The sweep
-- widens that window again, slowly at first, until another run is declined or none is left waiting.
-- @include memory

local LINE = { "waiting", "slots", "concurrency", "ready", "turn", "window", "step", "heldBack", "holding" }
local RECHECK_MS = 250

local lines, touchedLines = {}, {}
local function lineOf(tenant, name)
  local id = tenant.name .. " " .. name
  local line = lines[id]
  if not line then
    line = loadCounters(KEY.line .. id, LINE)
    line.id, line.name, line.tenant, line.waitingKey = id, name, tenant, KEY.waiting .. id
    lines[id] = line
  end
  touchedLines[id], touchedTenants[tenant.name] = line, tenant
  return line
end

-- Usage is worker-milliseconds that halve with time. Kept as log2(usage) + time / half-life, it needs no
-- updating to stay comparable between tenants.
local function addUsage(tenant, ms)
  local halfLives = now / USAGE_HALF_LIFE_MS
  tenant.usage = math.log(2 ^ (tenant.usage - halfLives) + math.max(ms, 0.001)) / math.log(2) + halfLives
end

-- How many more slots its own `concurrency` allows a tenant or a line.
local function headroom(holder)
  return holder.concurrency > 0 and holder.concurrency - holder.slots or math.huge
end

local function lineHeadroom(line)
  return math.min(headroom(line), line.step > 0 and line.window - line.slots or math.huge)
end

local function throttle(line, pauseMs)
  line.window, line.step = line.slots, 1
  schedule(KEY.paused, now + pauseMs, line.id)
end

-- The slots that a tenant may hold and still draw on the reserve.
local function reserveQuota()
  return math.ceil(totals().reserve / 4)
end

local function hasBacklog(tenant)
  return tenant.open > reserveQuota()
end

-- How many more slots the workers have for a tenant. Nothing can be pre-empted, so the last few are kept for tenants
-- that hold almost none, which also need not wait for the workers' prefetch. Tenants with a backlog get only half of
-- that reserve between them, or a few of them would take it all.
local function freeSlots(tenant)
  local all = totals()
  local shared = math.min(all.capacity - math.ceil(all.reserve), all.prefetch) - all.slots
  local reserved = all.capacity - all.slots - (hasBacklog(tenant) and math.floor(all.reserve / 2) or 0)
  return math.max(shared, math.min(reserveQuota() - tenant.slots, reserved), 0)
end

-- Puts a line or a tenant into a ranking or takes it out. Returns the change in the ranking's size.
local function setRank(key, holder, isReady, score)
  local before = holder.ready
  holder.ready = isReady and 1 or 0
  if isReady then
    call("ZADD", key, score, holder.name)
  elseif before == 1 then
    call("ZREM", key, holder.name)
  end
  return holder.ready - before
end

-- Between equals, the line that was served longer ago goes first, and the tenant with no backlog or less usage.
-- Runs that wait for a limit of their own tenant's are counted as held back: they are no reason to add workers.
local function rank()
  for _, line in pairs(touchedLines) do
    local tenant, isReady = line.tenant, line.waiting > 0 and lineHeadroom(line) > 0
    tenant.readyLines = tenant.readyLines + setRank(KEY.lines .. tenant.name, line, isReady, line.slots * 1e10 + line.turn)
    local heldBack = headroom(line) > 0 and 0 or line.waiting
    tenant.heldBackInLines, line.heldBack = tenant.heldBackInLines + heldBack - line.heldBack, heldBack
  end
  for name, tenant in pairs(touchedTenants) do
    local isPaused = tenant.waiting > 0 and isFull(tenant)
    if isPaused then
      schedule(KEY.paused, now + RECHECK_MS, name)
    end
    local isHeldBack = isPaused or headroom(tenant) <= 0
    count(tenant, "heldBack", (isHeldBack and tenant.waiting or tenant.heldBackInLines) - tenant.heldBack)
    local isReady = tenant.readyLines > 0 and not isHeldBack
    local score = tenant.slots * 1e9 + (hasBacklog(tenant) and 5e8 or 0) + tenant.usage
    totals().readyTenants = totals().readyTenants + setRank(KEY.backlog, tenant, isReady, score)
  end
  touchedLines, touchedTenants = {}, {}
end

-- How many slots the first of a ranking may take before the second would go ahead of it.
local function leadOver(first, second)
  return second and math.max(second.slots - first.slots, 1) or math.huge
end

-- The line whose turn it is, and how many slots it gets. Nothing, if no run can have one.
local function nextLine()
  rank()
  if totals().readyTenants == 0 or totals().slots >= totals().capacity then
    return
  end
  local first, second = unpack(call("ZRANGE", KEY.backlog, 0, 1))
  local tenant = tenantNamed(first)
  local slots = math.min(freeSlots(tenant), headroom(tenant))
  if slots == 0 then
    touchedTenants[first] = nil
    return
  end
  if slots > 1 and second then
    slots = math.min(slots, leadOver(tenant, tenantNamed(second)))
  end
  first, second = unpack(call("ZRANGE", KEY.lines .. tenant.name, 0, 1))
  local line = lineOf(tenant, first)
  tenant.turns = (tenant.turns + 1) % 1e10
  line.turn = tenant.turns
  return line, math.min(slots, lineHeadroom(line), leadOver(line, second and lineOf(tenant, second)))
end

finalizers[#finalizers + 1] = function()
  rank()
  for _, line in pairs(lines) do
    if line.waiting + line.slots == 0 then
      call("DEL", line.key)
    else
      saveCounters(line)
    end
  end
end
