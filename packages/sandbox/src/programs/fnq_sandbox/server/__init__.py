"""The trusted side of a session. A cell is the set of namespaces, and the processes in them, that serves one run.

    worker ─stdin, stdout─ router ─┬─ fork server ─▶ a cell for each run: an idle init, and the guest
                                   └─ each guest's channel, output and connections

A fork copies memory, freed or not, so a process that has seen one run's data must never be forked for another.
Only the router sees what runs are given, and it forks nothing after that.
"""
