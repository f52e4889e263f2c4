-- Removes a worker that is stopping, and takes back the runs that it still holds.
--
-- In:  the worker's id.
-- @include workers

removeWorker(ARGV[1], true)
return respond()
