import pytest
from support.snippets import asking


def test_each_tool_sits_under_its_own_caller_when_agents_share_a_pool(project):
    run = project.record("""
        import backtrail
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(2)
        @backtrail.tool
        def work(owner):
            return owner
        for name in ("first", "second"):
            with backtrail.agent(name):
                list(pool.map(work, [name] * 3))
    """)
    assert [(step.agent, step.output) for step in run.select("tool")] == [("first",) * 2] * 3 + [("second",) * 2] * 3
    project.replays_exactly()


@pytest.mark.parametrize("ending", ["os._exit(0)", "os.kill(os.getpid(), 15)"])
def test_the_calls_of_forked_workers_appear_once_however_they_exit(project, ending):
    run = project.record(asking(f"""
        import multiprocessing
        def work(question):
            ask(question)
            {ending}
        with backtrail.agent("boss"):
            workers = [multiprocessing.get_context("fork").Process(target=work, args=(each,)) for each in "AB"]
            [worker.start() for worker in workers]
            [worker.join() for worker in workers]
    """))  # fmt: skip
    assert sorted(step.reply.content for step in run.select("boss/llm")) == ["You said A", "You said B"]
    assert run.status == "ok"
    project.replays_exactly()


def test_a_timeout_on_a_thread_expires_again(project):
    run = project.record("""
        import backtrail, queue, threading, time
        @backtrail.tool
        def slow():
            time.sleep(0.8)
            return "late"
        results = queue.Queue()
        threading.Thread(target=lambda: results.put(slow())).start()
        try:
            print(results.get(timeout=0.1))
        except queue.Empty:
            print("gave up")
    """)
    assert run.stdout == "gave up\n"
    assert run.step("tool:slow").overdue_at
    project.replays_exactly()
