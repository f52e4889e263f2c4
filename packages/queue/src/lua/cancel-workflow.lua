-- Cancels a workflow's runs, present and later. The sweep goes on with them if there are many.
--
-- In:  the workflow, and its time to live.
-- Out: how many of its runs had not ended.

local workflow = ARGV[1]
local unfinished = call("SCARD", workflowKey(workflow, "runs"))
call("HSET", workflowKey(workflow), "v", VERSION, "cancelled", 1)
stopWorkflow(workflow, 2000)
closeWorkflowIfIdle(workflow, ARGV[2])
return respond(unfinished)
