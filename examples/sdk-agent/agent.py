"""A small agent on the Anthropic SDK: the task on stdin, the answer on stdout."""

import os
import subprocess
import sys
from pathlib import Path

from anthropic import Anthropic
from anthropic.types import MessageParam, ToolParam, ToolResultBlockParam, ToolUseBlock

MAX_TURNS = 20
BASH: ToolParam = {
    "name": "bash",
    "description": "Run a shell command in the project's folder.",
    "input_schema": {
        "type": "object",
        "properties": {"command": {"type": "string"}},
        "required": ["command"],
    },
}


def read_notes(folder: Path) -> str:
    return "\n\n".join(note.read_text() for note in sorted(folder.rglob("*.md")))


def run(call: ToolUseBlock) -> ToolResultBlockParam:
    command = ["bash", "-c", str(call.input["command"])]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return {
        "type": "tool_result",
        "tool_use_id": call.id,
        "content": done.stdout + done.stderr or "(no output)",
        "is_error": done.returncode != 0,
    }


def main() -> None:
    client = Anthropic()
    notes = read_notes(Path(os.environ["DREAMCHECK_NOTES"]))
    messages: list[MessageParam] = [{"role": "user", "content": sys.stdin.read()}]
    for _ in range(MAX_TURNS):
        with client.messages.stream(
            model=os.environ["DREAMCHECK_MODEL"],
            max_tokens=4096,
            system=f"You maintain the orders service. Your notes:\n\n{notes}",
            tools=[BASH],
            messages=messages,
        ) as stream:
            reply = stream.get_final_message()
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            print("".join(b.text for b in reply.content if b.type == "text"))
            return
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": [run(call) for call in calls]})
    sys.exit(f"no answer after {MAX_TURNS} turns")


if __name__ == "__main__":
    main()
