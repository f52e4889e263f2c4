"""The program that holds a session open, under either provider. It needs Python 3.10 or later, and Linux."""

from fnq_sandbox.server.start import main

main()
