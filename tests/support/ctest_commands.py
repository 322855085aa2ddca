"""Turns `ctest --show-only=json-v1` into a line of shell words a test: name, folder, command.

CTest counts programs. tests/run counts the cases inside them, so it starts them itself.
"""

import json
import shlex
import sys

for test in json.load(sys.stdin)["tests"]:
    properties = {entry["name"]: entry["value"] for entry in test["properties"]}
    environment = properties.get("ENVIRONMENT", [])
    # A program that was not built has no command.
    command = test.get("command", ["false"])
    if environment:
        command = ["env", *environment, *command]
    print(shlex.join([test["name"], properties["WORKING_DIRECTORY"], *command]))
