-- A record, a claim and a finish for each run would cost several times what most runs do. So small runs of one program
-- are stored as a slice, which is one record for all of them. Its items are a batch's, or single runs that arrived
-- together. A slice goes through the states of a run and holds one slot. Its worker tries its items one after another,
-- and lets them do nothing but compute.
--
-- Such a try can be forgotten at any moment, as nobody could see it. So whenever an item needs anything of its own,
-- because it failed, calls out, or is cancelled, the slice is split into ordinary runs, and nothing else has to
-- know of slices. A slice that has ended keeps the outcomes of its items that succeeded: see finish-slices.lua.
--
-- An item's id leads to its slice, so there is no index. A batch's items end in their indexes. A single run that may be
-- in a slice has a UUID of version 8, whose last two digits are its place. slices.ts makes these ids.
-- @include run

local UUID_CHARS = 36

-- The slice that an item would be in, and its place there. Nothing, for an id that cannot be in one.
local function sliceOf(id)
  if #id == UUID_CHARS then
    local place = string.byte(id, 15) == 56 and string.match(id, "^[01][0-9a-f]$", -2)
    return place and string.sub(id, 1, -3) .. "00+", place and tonumber(place, 16)
  end
  local index = string.match(id, "^%-(0)$", 37) or string.match(id, "^%-([1-9]%d*)$", 37)
  if index and #index < 10 then
    local place = index % SLICE_ITEMS
    return string.format("%s-%d+", string.sub(id, 1, UUID_CHARS), index - place), place
  end
end

-- The id of the item at a place in a slice, and its index in its request.
local function itemOf(slice, place)
  if not slice.head.batch then
    return string.format("%s%02x", string.sub(slice.id, 1, -4), place), place
  end
  local index = string.match(slice.id, "(%d+)%+$") + place
  return string.format("%s-%d", slice.head.batch, index), index
end

-- Deletes a slice's record. Each of its items gets one and waits in its line, unless it has an entry in
-- `ended`, of which there are `endedItems`. Returns the items that got one.
local function split(slice, ended, endedItems)
  local key, tenant, items = KEY.run .. slice.id, tenantNamed(slice.tenant), {}
  local queuedAt = slice.state == "running" and nowText or slice.queuedAt
  local spec, input, sealed, streamed = unpack(endedItems == slice.runs and {} or call("HMGET", key, "spec", "input", "sealed", "streamed"))
  if slice.state ~= "running" then
    call("ZREM", KEY.due, slice.id)
  end
  move(slice, "split")
  call("DEL", key)
  count(tenant, "bytes", -slice.bytes)

  local place = 0
  for text in string.gmatch(input or "", "([^\30]*)\30") do
    if not (ended and ended[place + 1]) then
      local id, index = itemOf(slice, place)
      local item = newRun(id, slice, #slice.head.text + #spec + #(sealed or "") + #text, queuedAt)
      item.position, item.watchers, item.declined = slice.acceptedAt * 1000 + index, slice.watchers, slice.declined
      store(item, "waiting", "spec", spec, "input", text, "queuedAt", queuedAt)
      for field, value in pairs({ sealed = sealed or nil, watchers = slice.watchers or nil, streamed = streamed or nil }) do
        call("HSET", KEY.run .. id, field, value)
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
  return slice and place < slice.runs and split(slice)[place + 1] or run
end
