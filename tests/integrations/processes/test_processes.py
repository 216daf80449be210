import os
import sys

import pytest
from support.provider import Reply
from support.snippets import asking, tools_run

WORK = asking("""
    import multiprocessing, random, subprocess
    from concurrent.futures import ProcessPoolExecutor, as_completed

    @backtrail.tool
    def pay(amount):
        ran("pay")
        return amount

    def work(number):
        with backtrail.agent("worker"):
            return ask(f"Paid {pay(number % 2)} at {time.time()}, by {random.random()}")
""")
WAYS = {
    "processes": """
        workers = [context.Process(target=work, args=(number,)) for number in range(3)]
        [worker.start() for worker in workers]
        [worker.join() for worker in workers]
    """,
    "a pool": """
        with context.Pool(2) as pool:
            print(pool.map(work, range(2), 1), pool.apply(work, [2]))
    """,
    "an executor": """
        with ProcessPoolExecutor(2, context) as pool:
            print([job.result() for job in as_completed([pool.submit(work, number) for number in range(3)])])
    """,
}


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("way", WAYS)
def test_workers_join_the_run_under_their_caller_and_replay_with_it(project, provider, way, method):
    main = "if __name__ == '__main__':\n  with backtrail.agent('boss'):\n"
    main += f"        context = multiprocessing.get_context({method!r})"
    run = project.record(WORK + main + WAYS[way])
    assert [run.by_id[step.parent].name for step in run.select("agent:worker")] == ["boss"] * 3
    assert len(project.replays_exactly().select("worker/llm")) == 3
    assert (len(tools_run(project)), len(provider.requests)) == (3, 3)


def test_three_pythons_in_a_chain_are_one_tree_and_replay(project, provider):
    source = """
        import subprocess
        depth = len(sys.argv)
        with backtrail.agent(f"level{depth}"):
            given = sys.stdin.read()
            if depth < 3:
                command = [sys.executable, *sys.argv, "deeper"]
                given = subprocess.run(command, input=given + "!", text=True, stdout=subprocess.PIPE).stdout
            print(ask(given.strip()))
    """
    run = project.record(asking(source), input="Hi")
    assert run.stdout == "You said You said You said Hi!!\n"
    assert [step.name for step in run.ancestors(run.step("level3/llm"))] == ["level3", "level2", "level1", "run"]
    project.replays_exactly()
    assert len(provider.requests) == 3


def test_a_divergence_in_a_worker_ends_the_whole_replay(project):
    project.record(WORK + "with multiprocessing.get_context('fork').Pool(1) as pool:\n    pool.map(work, [1])")
    project.edit("Paid", "Sent")
    assert project.replay()["divergence"]["address"] == "worker/llm#1"


def test_a_child_that_is_killed_leaves_its_part_readable(project, provider):
    source = """
        import subprocess
        if sys.argv[1:]:
            print(os.getpid(), ask("First"), flush=True)
            ask("Second")
        child = subprocess.Popen([sys.executable, "app.py", "child"], stdout=subprocess.PIPE)
        child.stdout.readline()
        ask("Has the child asked again?")
        child.kill()
    """

    def reply(request):
        while "child" in request.user and len(provider.requests) < 3:
            os.sched_yield()
        return Reply("Yes", delay=9 * ("Second" in request.user))

    provider.script = reply
    run = project.record(asking(source))
    assert {step.messages[0].content[:3]: step.status for step in run.select("llm")} == {
        "Fir": "ok",
        "Sec": "unfinished",
        "Has": "ok",
    }


def test_any_other_command_is_an_effect_and_does_not_run_again(project):
    project.write("""
        import asyncio, os, subprocess
        def shell(script):
            return ["sh", "-c", f"echo ran >> tools.log; {script}"]
        done = subprocess.run(shell("cat; echo oops >&2; exit 3"), input=b"x" * 300_000, capture_output=True)
        print(len(done.stdout), done.stderr, done.returncode)
        with subprocess.Popen(shell("echo a; sleep 0.1; echo b"), stdout=subprocess.PIPE, text=True) as child:
            print([line for line in child.stdout])
        print(subprocess.call(shell("kill -TERM $$")), os.system("echo ran >> tools.log; exit 2"))
        try:
            subprocess.run(shell("exec sleep 30"), timeout=0.5, capture_output=True)
        except subprocess.TimeoutExpired:
            print("timed out")
        try:
            subprocess.run(["no-such-command"])
        except FileNotFoundError as error:
            print(error)
        async def main():
            child = await asyncio.create_subprocess_exec(*shell("printf '\\\\377'"), stdout=subprocess.PIPE)
            print(await child.communicate(), child.returncode)
        asyncio.run(main())
    """)
    unrecorded = project.python("app.py")
    run = project.record()
    assert run.stdout == unrecorded.stdout
    assert run.step("step:sh#2").output == {"stdout": "a\nb\n", "exit": 0}
    project.replays_exactly()
    assert len(tools_run(project)) == 12
    project.edit("echo a;", "echo c;")
    assert project.replay()["divergence"]["address"] == "step:sh#2"
    assert len(tools_run(project)) == 12


def test_a_python_that_cannot_join_is_an_effect(project):
    command = [sys.executable, "-I", "-c", "open('tools.log', 'a').write('x ')"]
    project.record(f"import subprocess\nsubprocess.run({command})")
    project.replays_exactly()
    assert tools_run(project) == ["x"]
