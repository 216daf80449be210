"""The hardest case. The last prompt holds the order in which every chunk and result arrived, so any slip shows."""

import asyncio
import operator
import random
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Annotated, TypedDict

import anthropic
import openai
from langgraph.graph import START, StateGraph
from langgraph.types import Send

LOOK_UP = {"name": "look_up", "input_schema": {"type": "object", "properties": {"topic": {"type": "string"}}}}
arrivals = []


class State(TypedDict):
    notes: Annotated[list, operator.add]
    summary: str


def look_up(topic):
    with open("tools.log", "a") as log:
        print(topic, file=log)
    time.sleep(random.uniform(0, 0.03))
    return f"{topic} at {random.randint(1, 999)}"


def chat(system, **options):
    question = f"Request {uuid.uuid4()} at {datetime.now()}, lucky number {random.random()}"
    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    return {"model": "gpt-4o-mini", "messages": messages, **options}


def claude(messages):
    return {"model": "claude-sonnet-4-5", "max_tokens": 99, "system": "Look.", "messages": messages, "tools": [LOOK_UP]}


def answered(messages, reply, results):
    blocks = [{"type": "tool_result", "tool_use_id": use.id, "content": results[use.id]} for use in reply.content]
    uses = [{"type": "tool_use", "id": use.id, "name": use.name, "input": use.input} for use in reply.content]
    return [*messages, {"role": "assistant", "content": uses}, {"role": "user", "content": blocks}]


def note(name, text):
    arrivals.append(f"{name}:{text}")
    return {"notes": [text]}


class OnTasks:
    def __init__(self):
        self.openai, self.anthropic = openai.AsyncOpenAI(), anthropic.AsyncAnthropic()

    async def streamer(self, job):
        async for chunk in await self.openai.chat.completions.create(**chat(job["system"], stream=True)):
            arrivals.append(chunk.choices[0].delta.content or "")
        return note("streamer", job["system"])

    async def researcher(self, job):
        async def use(block):
            result = await asyncio.to_thread(look_up, **block.input)
            arrivals.append(result)
            return block.id, result

        messages = [{"role": "user", "content": "Plan a voyage."}]
        async with self.anthropic.messages.stream(**claude(messages)) as stream:
            reply = await stream.get_final_message()
        results = dict(await asyncio.gather(*map(use, reply.content)))
        reply = await self.anthropic.messages.create(**claude(answered(messages, reply, results)))
        return note("researcher", reply.content[0].text)

    async def impatient(self, job):
        try:
            await asyncio.wait_for(self.openai.chat.completions.create(**chat("Be slow.")), 0.15)
        except TimeoutError:
            arrivals.append("gave up")
        try:
            await self.openai.with_options(timeout=0.1, max_retries=0).chat.completions.create(**chat("Be slower."))
        except openai.APITimeoutError:
            return note("impatient", "timed out")

    async def writer(self, state):
        reply = await self.openai.responses.create(model="gpt-4o-mini", input=repr((arrivals, state["notes"])))
        return {"summary": reply.output_text}


class OnThreads:
    """Threads race between their calls, so here only what the framework puts in order reaches the last prompt."""

    def __init__(self):
        self.openai, self.anthropic, self.pool = openai.OpenAI(), anthropic.Anthropic(), ThreadPoolExecutor(3)

    def streamer(self, job):
        chunks = self.openai.chat.completions.create(**chat(job["system"], stream=True))
        return {"notes": ["".join(chunk.choices[0].delta.content or "" for chunk in chunks)]}

    def researcher(self, job):
        from concurrent.futures import as_completed

        messages = [{"role": "user", "content": "Plan a voyage."}]
        with self.anthropic.messages.stream(**claude(messages)) as stream:
            reply = stream.get_final_message()
        jobs = {self.pool.submit(look_up, **block.input): block.id for block in reply.content}
        results = {jobs[job]: job.result() for job in as_completed(jobs)}
        reply = self.anthropic.messages.create(**claude(answered(messages, reply, results)))
        return {"notes": [*results.values(), reply.content[0].text]}

    def impatient(self, job):
        client = self.openai.with_options(timeout=0.4, max_retries=0)
        job = self.pool.submit(client.chat.completions.create, **chat("Be slow."))
        try:
            job.result(timeout=0.1)
        except TimeoutError:
            return {"notes": ["gave up", type(job.exception()).__name__]}

    def writer(self, state):
        return {"summary": self.openai.responses.create(model="gpt-4o-mini", input=repr(state["notes"])).output_text}


def build(nodes):
    jobs = [Send("streamer", {"system": system}) for system in ("Be brief.", "Be limited.", "Be kind.")]
    jobs += [Send("researcher", {}), Send("impatient", {})]
    graph = StateGraph(State).add_node(nodes.writer).add_conditional_edges(START, lambda state: jobs)
    for node in (nodes.streamer, nodes.researcher, nodes.impatient):
        graph.add_node(node).add_edge(node.__name__, "writer")
    return graph.compile()


if __name__ == "__main__":
    state = build(OnThreads()).invoke({}) if "threads" in sys.argv else asyncio.run(build(OnTasks()).ainvoke({}))
    print(state, arrivals)
