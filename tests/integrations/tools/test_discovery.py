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


def test_a_function_that_only_shares_a_tools_name_does_not_let_the_real_one_run_again(project):
    shadow = 'def pay(amount): pass\ndef dispatch(name, arguments):\n    ran(name)\n    return "done"\n'
    project.write(asking(shadow + LOOP))
    assert "not recorded: pay (tool)" in project.run().stderr
    assert project.replay()["verdict"] == "not_replayable"
    assert tools_run(project) == ["pay"]


def test_a_router_that_must_choose_a_tool_does_not_run_its_choice_again(project):
    source = """
        tools = [{"type": "function", "function": {"name": name}} for name in ("pay", "refuse")]
        ran(chat([{"role": "user", "content": "Pay"}], tools=tools, tool_choice="required")["tool_calls"][0]["type"])
    """
    project.record(asking(source))
    assert project.replay()["verdict"] == "not_replayable"
    assert len(tools_run(project)) == 1


def test_the_tools_of_an_sdks_own_loop_are_found(project):
    run = project.record("""
        import anthropic
        @anthropic.beta_tool
        def pay(amount: int) -> str:
            "Pay."
            open("tools.log", "a").write("pay ")
            return "paid"
        request = dict(model="claude-sonnet-4-5", max_tokens=9, messages=[{"role": "user", "content": "Pay"}])
        print(anthropic.Anthropic().beta.messages.tool_runner(**request, tools=[pay]).until_done().content[0].text)
    """)
    assert run.stdout == "paid\n"
    project.replays_exactly()
    assert tools_run(project) == ["pay"]


def test_the_tools_of_a_sub_agent_inside_a_tool_are_observed(project):
    delegate = f"@backtrail.tool\ndef delegate():\n    {LOOP}delegate()\nprint(pay(1))"
    run = project.record(asking(dedent(SHAPES["a function"]) + delegate))
    assert not run.step("tool:pay").inferred
    project.replays_exactly()
