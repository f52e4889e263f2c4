-- A record, a claim and a finish for each item of a batch would cost several times what most items do. So small items
-- are stored as slices, each of which is one record for SLICE_ITEMS of them. A slice goes through the states of a run and
-- holds one slot. Its worker tries its items one after another in a reused context, where code can only compute.
--
-- Such a try can be forgotten at any moment, as nobody could see it. So whenever an item needs anything of its own,
-- because it failed, awaits something, or is cancelled, the slice is split into ordinary runs, and nothing else has to
-- know of slices. A slice that has ended keeps the outcomes of its items that succeeded: see finish-slices.lua.
-- @include run

-- The slice that an item would be in, and its place there. Nothing, for the id of a single run.
local function sliceOf(id)
  local index = string.match(id, "^%-(0)$", 37) or string.match(id, "^%-([1-9]%d*)$", 37)
  if index and #index < 10 then
    local place = index % SLICE_ITEMS
    return string.format("%s-%d+", string.sub(id, 1, 36), index - place), place
  end
end

local function firstIndexOf(slice)
  return tonumber(string.match(slice.id, "(%d+)%+$"))
end

-- Deletes a slice's record. Each of its items gets one and waits in its line, unless it has an entry in
-- `ended`, of which there are `endedItems`. Returns the items that got one.
local function split(slice, ended, endedItems)
  local key, tenant, first, items = KEY.run .. slice.id, tenantNamed(slice.tenant), firstIndexOf(slice), {}
  local queuedAt = slice.state == "running" and nowText or slice.queuedAt
  local spec, input = unpack(endedItems == SLICE_ITEMS and {} or call("HMGET", key, "spec", "input"))
  if slice.state ~= "running" then
    call("ZREM", KEY.due, slice.id)
  end
  move(slice, "split")
  call("DEL", key)
  count(tenant, "bytes", -slice.bytes)

  local place = 0
  for text in string.gmatch(input or "", "([^\30]*)\30") do
    if not (ended and ended[place + 1]) then
      local item = newRun(string.format("%s-%d", slice.head.batch, first + place), slice, #slice.head.text + #spec + #text, queuedAt)
      item.position, item.watchers, item.declined = slice.acceptedAt * 1000 + first + place, slice.watchers, slice.declined
      store(item, "waiting", "spec", spec, "input", text, "queuedAt", queuedAt)
      if slice.watchers then
        call("HSET", KEY.run .. item.id, "watchers", slice.watchers, "streamed", 1)
      end
      items[#items + 1] = item
    end
    place = place + 1
  end
  return items
end

-- As `openRun`, for an id that a caller may have given. An item is taken out of its slice.
local function openItem(id)
  local run = not isSlice(id) and openRun(id)
  local sliceId, place = sliceOf(id)
  local slice = not run and sliceId and openRun(sliceId)
  return slice and split(slice)[place + 1] or run
end
