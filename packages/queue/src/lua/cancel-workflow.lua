-- Cancels a workflow's runs, present and later. The sweep goes on with them if there are many.
--
-- In:  the workflow, whose key starts with its caller, and its time to live.
-- Out: how many of its runs had not ended.
-- @include ending

local workflow = ARGV[1]
local unfinished = call("ZCARD", KEY.workflowRuns .. workflow)
openWorkflow(workflow, {})
call("HSET", KEY.workflow .. workflow, "cancelled", 1)
stopWorkflow(workflow, 2000)
settleWorkflow(workflow, ARGV[2])
return respond(unfinished)
