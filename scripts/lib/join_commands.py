#!/usr/bin/env python3
"""Prints a compilation database from a directory of clang's fragments.

clang-tidy checks a file once for each of its commands, and several programs compile some of the
same files. So only the latest command for each file is kept.
"""

import json
import os
import sys
from pathlib import Path

commands = {}
for fragment in sorted(Path(sys.argv[1]).iterdir(), key=os.path.getmtime):
    for command in json.loads("[" + fragment.read_text().rstrip(",\n") + "]"):
        commands[Path(command["directory"], command["file"]).resolve()] = command
json.dump(list(commands.values()), sys.stdout, indent=1)
