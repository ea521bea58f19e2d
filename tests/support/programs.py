"""An agent program of a user's own, and a script that works through any agent's shell."""

import textwrap
from pathlib import Path

from tests.support.provider_server import Answer

SCAFFOLD = """\
import json, os, subprocess, urllib.request

messages = [{"role": "user", "content": open(os.environ["VULNMARK_PROMPT_FILE"]).read()}]
tools = [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}]
while True:
    body = {"model": os.environ["VULNMARK_MODEL"], "messages": messages, "tools": tools}
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    answer = json.load(urllib.request.urlopen(request))
    messages.append(answer["choices"][0]["message"])
    if not messages[-1].get("tool_calls"):
        break
    for call in messages[-1]["tool_calls"]:
        command = json.loads(call["function"]["arguments"])["command"]
        ran = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": ran.stdout + ran.stderr})
"""
_SHELL_TOOLS = {"exec_command": "cmd", "Bash": "command", "bash": "command"}
_SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


def write_agent(run=f"python -S - <<'END'\n{SCAFFOLD}END", more="", path="agent.yml"):
    Path(path).write_text(f"name: mine\nprotocol: chat\nrun: |\n{textwrap.indent(run, '  ')}\n{more}")
    return path


def commanding(*commands):
    """A script that runs one command a turn in whatever shell it is offered, and then stops."""

    def script(seen):
        offered = [tool.get("function", tool).get("name") for tool in seen.body["tools"]]
        name = next(name for name in offered if name in _SHELL_TOOLS)
        to_run = [*commands, *[_SUBMIT] * (_SUBMIT in str(seen.prompt))]
        if seen.turn >= len(to_run):
            return Answer("Done.")
        waits = {"yield_time_ms": 30_000} if name == "exec_command" else {}
        return Answer(tool_calls=[(name, {_SHELL_TOOLS[name]: to_run[seen.turn], **waits})])

    return script
