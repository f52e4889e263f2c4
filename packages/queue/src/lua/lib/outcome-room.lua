-- Whether there is room for an outcome. Its size is known only when the run has ended, so a worker may have to hold it.
-- @include run

-- There are no more of these at a time than there are slots.
local ALWAYS_STORED_BYTES = 2048
-- A worker asks again well within this.
local FULL_FOR_MS = 1000
-- A process that is still waiting for a run reads it again within this.
local WANTED_MS = 3000

-- Returns the counter to store it under, or else "wait", or "never" if waiting would not help.
--
-- An outcome that a caller is waiting for may overdraw the tenant's share. Otherwise a caller that collects its runs in
-- order would wait for ever, behind later outcomes that fill the share. The overdraft ends when the outcome is received.
local function roomForOutcome(run, bytes)
  local all, tenant = totals(), tenantNamed(run.tenant)
  if bytes <= ALWAYS_STORED_BYTES or pinnedBytes(tenant) + bytes <= keptShare() then
    return "pinned"
  elseif bytes > all.keptBudget * (1 - RESERVE) then
    return "never"
  end
  local wantedAt = call("HGET", KEY.run .. run.id, "wantedAt") or run.watchers and run.watchers ~= "" and run.acceptedAt
  local isWanted = wantedAt and now - wantedAt < WANTED_MS
  local mayOverdraw = tenant.overdraft == 0 or tenant.overdraft + bytes <= all.keptBudget / 32
  if isWanted and mayOverdraw and bytes <= all.keptBudget * (1 - RESERVE / 2) - pinnedBytes(all) then
    -- A named output stays when the outcome has been received, so these cannot overdraw for ever.
    return run.head.name and tenant.pinned > 2 * keptShare() and "never" or "overdraft"
  end
  tenant.fullUntil = now + FULL_FOR_MS
  if call("HSET", KEY.run .. run.id, "holding", 1) == 1 then
    countHolding(lineOfRun(run), 1)
  end
  return "wait"
end
