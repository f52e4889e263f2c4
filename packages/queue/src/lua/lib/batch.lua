-- A batch's record holds what its items share, and counts them. Each item is a run, whose id is the batch's, a hyphen
-- and its index.
-- @include counters

local BATCH = { "open", "running", "succeeded", "failed", "cancelled", "resultBytes", "progressAt", "stopped" }

local batches = {}
local function batchOf(id)
  batches[id] = batches[id] or loadCounters(KEY.batch .. id, BATCH)
  return batches[id]
end

-- The processes that are told of each item's end.
local function itemWatchers(batch)
  batch.watchers = batch.watchers or call("HGET", batch.key, "watchers") or ""
  return batch.watchers
end

finalizers[#finalizers + 1] = function()
  for _, batch in pairs(batches) do
    saveCounters(batch)
  end
end
