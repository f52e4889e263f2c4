"""The trusted side of a session.

    worker ─stdin, stdout─ router ─┬─ fork server ─▶ a cell for each run: an idle init, and the guest
                                   └─ each guest's channel, output and connections

A fork copies memory, freed or not. So only the router sees what runs are given, and it forks nothing after that.
"""
