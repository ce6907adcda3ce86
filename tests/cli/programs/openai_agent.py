"""An agent on the OpenAI SDK. Its argument picks the API: chat or responses."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from openai import OpenAI

MODEL = os.environ["DREAMCHECK_MODEL"]
BASH: Any = {
    "name": "bash",
    "parameters": {"type": "object", "properties": {"command": {"type": "string"}}},
    "strict": False,
}


def run(arguments: str) -> str:
    command = ["bash", "-c", json.loads(arguments)["command"]]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def chat(client: OpenAI, history: list[Any]) -> str:
    tools: Any = [{"type": "function", "function": BASH}]
    while True:
        with client.chat.completions.stream(
            model=MODEL, messages=history, tools=tools
        ) as stream:
            message = stream.get_final_completion().choices[0].message
        if not message.tool_calls:
            return message.content or ""
        history.append(message)
        for call in message.tool_calls:
            output = run(call.function.arguments)
            history.append({"role": "tool", "tool_call_id": call.id, "content": output})


def responses(client: OpenAI, history: list[Any]) -> str:
    tools: Any = [{"type": "function", **BASH}]
    while True:
        response = client.responses.create(model=MODEL, input=history, tools=tools)
        calls = [item for item in response.output if item.type == "function_call"]
        if not calls:
            return response.output_text
        history += response.output
        for call in calls:
            result = {"call_id": call.call_id, "output": run(call.arguments)}
            history.append({"type": "function_call_output", **result})


def main() -> None:
    client, task = OpenAI(), sys.stdin.read()
    client.embeddings.create(model="text-embedding-3-small", input=task)
    notes = Path(os.environ["DREAMCHECK_NOTES"]).rglob("*.md")
    history = [
        {"role": "system", "content": "\n".join(note.read_text() for note in notes)},
        {"role": "user", "content": task},
    ]
    print({"chat": chat, "responses": responses}[sys.argv[1]](client, history))


if __name__ == "__main__":
    main()
