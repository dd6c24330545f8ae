"""The `stoker` command, which is a program of its own inside the package."""

import os
import sys
from typing import NoReturn


def main() -> NoReturn:
    os.execv(os.path.join(os.path.dirname(__file__), "stoker"), ["stoker", *sys.argv[1:]])
