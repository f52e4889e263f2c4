-- What some of a workflow's names stood for when a run was accepted.
--
-- In:  the workflow, the run's id, the key of its record or its batch's, then the names that its code mentions.
-- Out: their entries as JSON, and a few of the others for an error message to list. 0 if the run has ended.
-- @include workflow

local workflow = ARGV[1]
local revision = tonumber(call("ZSCORE", KEY.workflowRuns .. workflow, ARGV[2]))
if not revision then
  return respond()
end

-- A run that format version 1 accepted has its own copy of all the entries.
local copy = call("HGET", ARGV[3], "named")
if copy then
  return respond(copy)
end

local function entryAt(nameKey)
  local entry = call("HGET", KEY.workflowNames .. workflow, nameKey)
  if entry and cjson.decode(entry).revision > revision then
    local old = call("ZRANGEBYLEX", KEY.workflowOldNames .. workflow, "[" .. oldName(nameKey, revision + 1, ""), "(" .. nameKey .. " :", "LIMIT", 0, 1)[1]
    entry = old and string.match(old, "^%S* %d+ (.*)$")
    return entry and cjson.decode(entry).revision <= revision and entry
  end
  return entry
end

local entries, seen = {}, {}
local function add(nameKey)
  entries[#entries + 1] = not seen[nameKey] and entryAt(nameKey) or nil
  seen[nameKey] = true
end
if revision > 0 then
  local some = call("HSCAN", KEY.workflowNames .. workflow, 0, "COUNT", 24)[2]
  for index = 1, math.min(#some, 48), 2 do
    add(some[index])
  end
  for index = 4, #ARGV do
    add(ARGV[index])
  end
end
return respond("[" .. table.concat(entries, ",") .. "]")
