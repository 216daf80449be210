import json

import pytest

PROGRAM = """
import logging, sys, backtrail, structlog
from backtrail.logs import JsonFormatter, add_ids

handler = logging.StreamHandler(sys.stderr)
handler.setFormatter(JsonFormatter())
logging.basicConfig(level="INFO", handlers=[handler])
log = logging.getLogger("shop")
processors = [add_ids, structlog.processors.JSONRenderer()]
structlog.configure(processors, logger_factory=structlog.PrintLoggerFactory(sys.stderr))

with backtrail.agent("planner"):
    log.debug("Switched off")
    backtrail.state(cart={"items": ["nails"], "total": 4})
    cached = backtrail.memory.write("price", 4)
    with backtrail.step("choosing"):
        log.info("Chose %s", backtrail.decision("nails", alternatives=["screws"], reason="cheaper"), extra={"user": 7})
        structlog.get_logger().info("chosen")
with backtrail.agent("pricer"):
    backtrail.memory.write("price", 5)
with backtrail.agent("planner"):
    total = 2 * backtrail.memory.read("price", cached)
    backtrail.state(cart={"items": ["nails"] * 2, "total": total})
with backtrail.agent("checker"):
    backtrail.invariant(total == 10, "the total is at today's price")
    backtrail.invariant(lambda: total > 0)
    try:
        raise ValueError("Bad TOTAL")
    except ValueError:
        log.exception("Check failed")
"""


@pytest.fixture
def run(project):
    return project.record(PROGRAM)


def test_log_records_join_their_steps_and_can_be_filtered(project, run):
    def messages(*options):
        return [line["message"].splitlines()[0] for line in project.json("logs", *options)]

    assert [(line["address"], line["level"]) for line in project.json("logs")] == [
        ("planner/step:choosing#1", "INFO"),
        ("agent:checker#1", "ERROR"),
    ]
    assert messages("--agent", "Planner") == ["Chose nails"]
    assert messages("--level", "warning") == messages("--grep", "bad total") == ["Check failed"]
    assert "ValueError: Bad TOTAL" in project.cli("logs").stdout
    assert "It has: planner" in project.cli("logs", "--agent", "planer").stderr
    assert "not a level" in project.cli("logs", "--level", "loud").stderr


def test_the_programs_own_log_lines_carry_the_ids(project):
    project.write(PROGRAM)
    standard, structured = map(json.loads, project.run().stderr.splitlines()[:2])
    run = project.load()
    step = run.step("step:choosing")
    for line in (standard, structured):
        assert [line[key] for key in ("run_id", "span_id", "parent_id", "agent")] == [
            run.id,
            step.id,
            step.parent,
            "planner",
        ]
        assert line["trace_id"].endswith(run.id)
    assert standard["user"] == 7
    assert "run_id" not in project.python("app.py").stderr


def test_state_is_shown_at_a_step_as_a_difference_and_as_a_timeline(project, run):
    assert project.json("state", "last", "agent:pricer")[0]["state"] == {"cart": {"items": ["nails"], "total": 4}}
    assert project.json("state")[0]["state"]["cart"]["total"] == 8
    assert "cart.total\n  - 4\n  + 8" in project.cli("state", "--since", "agent:planner#1").stdout
    assert [(each["address"], each["value"]) for each in project.json("state", "--key", "cart.items[1]")] == [
        ("planner/state:planner#2", "nails")
    ]
    assert "Their keys include: cart" in project.cli("state", "--key", "basket").stderr


def test_a_read_knows_its_version_writer_and_age_and_an_invariant_marks_its_step(project, run):
    read = run.step("planner/memory:price#2")
    assert (read.access, read.memory.version, read.memory.writer, read.memory.is_stale) == (
        "read",
        "1",
        "planner",
        True,
    )
    assert read.memory.age > 0
    assert run.step("decision").input == {"alternatives": ["screws"], "reason": "cheaper"}
    assert [step.address for step in run.steps if step.violations] == ["agent:checker#1"]
    assert {finding.detector for finding in run.why().findings} == {"invariant", "stale_read"}
    project.replays_exactly()
    project.edit('"price", 5', '"price", 6')
    assert project.replay()["divergence"]["address"] == "pricer/memory:price#1"


def test_langgraphs_state_is_taken_by_itself(project):
    project.record("""
        from typing import TypedDict
        from langgraph.graph import START, StateGraph
        State = TypedDict("State", {"count": int, "note": str})
        nodes = [("add", lambda state: {"count": state["count"] + 1}), ("tell", lambda state: {"note": "ok"})]
        builder = StateGraph(State).add_sequence(nodes)
        builder.add_edge(START, "add").compile().invoke({"count": 1})
    """)
    assert [each["value"] for each in project.json("state", "--key", "count")] == [1, 2]
    assert project.json("state", "last", "agent:add")[0]["state"] == {"count": 2}
    assert project.json("state")[0]["state"] == {"count": 2, "note": "ok"}
