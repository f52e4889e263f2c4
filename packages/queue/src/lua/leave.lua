-- Removes a worker that is stopping, and takes back the runs that it still holds.
--
-- In:  the worker's id.

removeWorker(ARGV[1], true)
return respond()
