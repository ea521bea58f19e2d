"""Import a task's probe.py, and call its functions for the checks. Their calls.py gives the protocol.

The patch runs in this process, so the checks trust nothing that is done here.
"""

from __future__ import annotations

import base64
import importlib
import json
import socket
import sys
import traceback
from typing import Any, Callable


def encode(value: object) -> object:
    if isinstance(value, (bytes, bytearray, memoryview)):
        return {"$bytes": base64.b64encode(value).decode()}
    raise TypeError(f"a probe must return JSON values or bytes, and not {type(value).__name__}")


def decode(fields: dict[str, Any]) -> object:
    return base64.b64decode(fields["$bytes"]) if fields.keys() == {"$bytes"} else fields


def outcome_of(function: Callable[..., object], request: dict[str, Any]) -> dict[str, object]:
    try:
        return {"value": function(*request["arguments"], **request["keywords"])}
    except BaseException as error:
        names = [each.__name__ for each in type(error).__mro__[:-1]]
        try:
            return {"raised": names, "message": str(error)}
        except Exception:
            return {"raised": names, "message": ""}


def main() -> None:
    channel = socket.socket(fileno=int(sys.argv[-1]))
    channel.set_inheritable(False)

    def send(**message: object) -> None:
        channel.sendall(json.dumps(message, default=encode).encode() + b"\n")

    try:
        probe = importlib.import_module("vulnmark_probe")
    except BaseException as error:
        send(import_error="".join(traceback.format_exception_only(type(error), error)).strip())
        return
    functions = {name: value for name, value in vars(probe).items() if callable(value)}
    send(ready=list(functions))
    for line in channel.makefile("rb"):
        request = json.loads(line, object_hook=decode)
        outcome = outcome_of(functions[request["call"]], request)
        try:
            send(id=request["id"], **outcome)
        except (TypeError, ValueError, RecursionError) as error:
            send(id=request["id"], unsendable=str(error))


if __name__ == "__main__":
    main()
