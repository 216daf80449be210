from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_the_services_example_runs_with_no_docker(project):
    done = project.python(EXAMPLES / "services" / "run.py")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Replay exact") == 2
    assert "Most likely cause: pricing/tool:unit_price#1" in done.stdout
    assert [run["step_count"] for run in project.json("ls")] == [11]
