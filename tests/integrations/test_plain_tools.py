from textwrap import dedent

import pytest
from support.provider import Reply
from support.snippets import asking, tools_run

SHAPES = {
    "a function": """
        def pay(amount, *, currency="EUR"):
            ran("pay")
            return {"paid": amount}
        dispatch = lambda name, arguments: globals()[name](**arguments)
    """,
    "a method": """
        class Till:
            def pay(self, amount):
                ran("pay")
                return {"paid": amount}
        dispatch = lambda name, arguments, till=Till(): getattr(till, name)(**arguments)
    """,
    "a registry under another name": """
        def transfer_money(amount):
            ran("pay")
            return {"paid": amount}
        REGISTRY = {"pay": {"fn": transfer_money}}
        dispatch = lambda name, arguments: REGISTRY[name]["fn"](**arguments)
    """,
    "a closure": """
        def make(log):
            def pay(amount):
                log("pay")
                return {"paid": amount}
            return lambda name, arguments: pay(**arguments)
        dispatch = make(ran)
    """,
    "a tool object": """
        class Pay:
            name = "pay"
            def run(self, amount):
                ran("pay")
                return {"paid": amount}
        TOOLS = [Pay()]
        dispatch = lambda name, arguments: next(tool for tool in TOOLS if tool.name == name).run(**arguments)
    """,
    "a decorated function": """
        import functools
        def logged(function):
            @functools.wraps(function)
            def wrapper(*args, **kwargs):
                return function(*args, **kwargs)
            return wrapper
        @logged
        def pay(amount):
            ran("pay")
            return {"paid": amount}
        dispatch = lambda name, arguments: pay(**arguments)
    """,
}
LOOP = 'print(agent_loop("Settle it.", "Pay 5", ["pay"], dispatch))\n'


@pytest.fixture(autouse=True)
def script(provider):
    provider.script = lambda request: request.results[0] if request.results else Reply(calls=[("pay", {"amount": 5})])


@pytest.mark.parametrize("shape", SHAPES)
def test_the_tools_of_a_hand_written_loop_are_found_and_do_not_run_in_a_replay(project, shape):
    run = project.record(asking(dedent(SHAPES[shape]) + LOOP))
    tool = run.step("agent-1/tool:pay")
    assert (tool.input["amount"], tool.output, tool.inferred) == (5, {"paid": 5}, False)
    assert tool.link == run.step("llm#1").id
    project.replays_exactly()
    assert tools_run(project) == ["pay"]


def test_a_tool_that_cannot_be_intercepted_is_inferred_and_a_replay_stops_before_it(project):
    inline = 'def dispatch(name, arguments):\n    ran(name)\n    return "done"\n'
    run = project.record(asking(inline + LOOP))
    assert (run.step("tool:pay").inferred, run.step("tool:pay").output) == (True, "done")

    replay = project.replay()
    assert replay["verdict"] == "not_replayable"
    assert "agent-1/tool:pay#1" in replay["reason"]
    assert tools_run(project) == ["pay"]
    assert project.replay("--live", "tool:pay")["verdict"] == "exact"
    assert tools_run(project) == ["pay", "pay"]


def test_a_last_action_that_cannot_be_intercepted_does_not_run_again_either(project):
    project.record(asking("""
        tools = [{"type": "function", "function": {"name": "pay"}}]
        if chat([{"role": "user", "content": "Pay"}], tools=tools)["tool_calls"]:
            ran("pay")
    """))  # fmt: skip
    assert project.replay()["verdict"] == "not_replayable"
    assert tools_run(project) == ["pay"]


def test_a_tool_that_only_shapes_the_output_does_not_stop_a_replay(project):
    project.record(asking("""
        tools = [{"type": "function", "function": {"name": "pay"}}]
        print(chat([{"role": "user", "content": "Pay"}], tools=tools, tool_choice="required")["tool_calls"])
        ran("report")
    """))  # fmt: skip
    project.replays_exactly()


def test_each_system_prompt_is_one_unnamed_agent(project, provider):
    provider.script = lambda request: "Yes"
    run = project.record(asking("""
        from datetime import datetime
        for question in "ab":
            ask(question, f"Plan. It is {datetime.now()}.")
            ask(question, "Write.")
    """))  # fmt: skip
    assert [step.address for step in run.select("llm")] == [f"agent-{n}/llm#{k}" for k in (1, 2) for n in (1, 2)]
