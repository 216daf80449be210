"""Beginnings for the small programs that tests record."""

from textwrap import dedent

# Model calls with no SDK, which spares a test the second that an SDK takes to import.
ASK = """
import json, os, sys, time
import httpx2
import backtrail

client = httpx2.Client(base_url=os.environ["OPENAI_BASE_URL"], verify=False)

def chat(messages, **options):
    body = {"model": "gpt-4o-mini", "messages": messages, **options}
    return client.post("/chat/completions", json=body).raise_for_status().json()["choices"][0]["message"]

def ask(question, system=None):
    messages = [{"role": "system", "content": system}] * bool(system) + [{"role": "user", "content": question}]
    return chat(messages)["content"]

def agent_loop(system, question, names, dispatch):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    tools = [{"type": "function", "function": {"name": name}} for name in names]
    while (message := chat(messages, tools=tools)).get("tool_calls"):
        messages.append(message)
        for call in message["tool_calls"]:
            result = dispatch(call["function"]["name"], json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
    return message["content"]

def ran(name):
    with open("tools.log", "a") as log:
        print(name, file=log)
"""


def asking(source):
    return ASK + dedent(source)


def tools_run(project):
    log = project.directory / "tools.log"
    return log.read_text().split() if log.exists() else []
