# A function body: return and await work at the top level.
import statistics

samples = <probe.latenciesMs>
median = statistics.median(samples)
slow = [ms for ms in samples if ms > median * params["factor"]]
print(f"{len(slow)} of {len(samples)} requests were slow")

return {"median": median, "slow": slow}
