"""Usage: become_user.py ID PROGRAM ARGUMENT...  Gives up root, and runs the program."""

import os
import sys

user = int(sys.argv[1])
os.setgroups([])
os.setgid(user)
os.setuid(user)
os.execv(sys.argv[2], sys.argv[2:])
