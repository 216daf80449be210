import asyncio
import inspect

import pytest

import backtrail


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("BACKTRAIL_DIR", str(tmp_path / "store"))


@backtrail.tool(access="read")
def search(query: str, limit: int = 3) -> list[str]:
    """Find things."""
    return [query] * limit


@backtrail.agent
async def planner(goal):
    return search(goal, limit=1)


@backtrail.llm("local-model")
def generate(prompt):
    yield from prompt.split()


@backtrail.step("counting")
async def count():
    yield 1
    yield 2


async def use_everything():
    return [await planner("nails"), list(generate("a b")), [number async for number in count()]]


def test_decorators_keep_signatures_and_do_nothing_when_no_recording_is_on(tmp_path):
    assert str(inspect.signature(search)) == "(query: str, limit: int = 3) -> list[str]"
    assert (search.__name__, search.__doc__) == ("search", "Find things.")
    assert inspect.iscoroutinefunction(planner)
    assert inspect.isgeneratorfunction(generate)
    assert inspect.isasyncgenfunction(count)
    with backtrail.phase("idle"):
        backtrail.tag(user=1)
        backtrail.outcome(False)
        assert asyncio.run(use_everything()) == [["nails"], ["a", "b"], [1, 2]]
    assert not (tmp_path / "store").exists()


def test_functions_of_every_shape_are_steps():
    with backtrail.record("shapes") as recording, backtrail.phase("planning"):
        asyncio.run(use_everything())
    run = backtrail.load("shapes")
    assert (run.id, run.status) == (recording.id, "ok")
    assert [(step.address, step.output) for step in run.steps[2:]] == [
        ("agent:planner#1", ["nails"]),
        ("planner/tool:search#1", ["nails"]),
        ("llm#1", ["a", "b"]),
        ("step:counting#1", [1, 2]),
    ]
    tool = run.step("tool[phase=planning]")
    assert (tool.input, tool.access) == ({"query": "nails", "limit": 1}, "read")
    assert tool.source.startswith(__file__)


def test_a_receive_is_linked_to_its_send():
    with backtrail.record():
        with backtrail.agent("planner"):
            messages = [backtrail.send({"task": number}, to="coder", channel="work") for number in (1, 2)]
        with backtrail.agent("coder"):
            backtrail.receive(messages[1])
            backtrail.receive({"task": "garbled"}, channel="work")
    run = backtrail.load()
    assert [run.by_id[step.link].address for step in run.select("receive")] == [
        "planner/send:coder#2",
        "planner/send:coder#1",
    ]
    assert run.suspects()[0].address == "coder/receive:planner#2"


def test_tags_and_outcomes_belong_to_the_run():
    with backtrail.record():
        backtrail.tag("user", 7, request="r-1")
        backtrail.outcome(False, "too vague")
        backtrail.outcome(True)
    run = backtrail.load()
    assert run.tags == {"user": "7", "request": "r-1"}
    assert (run.status, run.reason) == ("failed", "gave a failed outcome: too vague")


def test_a_value_is_kept_as_it_was_at_the_boundary():
    with backtrail.record():
        search("a").append("changed later")
    assert backtrail.load().step("tool").output == ["a"] * 3


def test_misuse_is_named():
    with pytest.raises(ValueError, match="'pure', 'read' or 'write'"):
        backtrail.tool(access="readonly")
    with pytest.raises(TypeError, match="decorates a function"):
        backtrail.agent("class")(dict)
