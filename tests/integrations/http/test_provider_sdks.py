import pytest
from support.provider import Reply

TEN_CHUNKS = "".join(f"word{number} " for number in range(10))


def test_each_api_is_read_as_a_conversation_streamed_or_not(project, provider):
    provider.script = lambda request: Reply("Hello, you.", calls=[("wave", {"hand": "left"})])
    run = project.record("""
        import anthropic, openai
        gpt, claude, user = openai.OpenAI(), anthropic.Anthropic(), {"role": "user", "content": "Hi"}
        for stream in (False, True):
            for reply in (
                gpt.chat.completions.create(
                    model="gpt-4o", messages=[{"role": "system", "content": "Greet."}, user], stream=stream, top_p=0.5
                ),
                gpt.responses.create(model="gpt-4o", instructions="Greet.", input="Hi", stream=stream, top_p=0.5),
                claude.messages.create(
                    model="claude-sonnet-4-5", system="Greet.", messages=[user], stream=stream, max_tokens=9
                ),
            ):
                print(list(reply))
    """)
    calls = run.select("llm")
    assert len(calls) == 6
    for call in calls:
        assert [(message.role, message.content) for message in call.messages] == [("system", "Greet."), ("user", "Hi")]
        assert (call.status, call.reply.content) == ("ok", "Hello, you.")
        assert [(each.name, each.arguments) for each in call.reply.tool_calls] == [("wave", {"hand": "left"})]
        assert (call.tokens.input, call.tokens.output) == (1000, 10)
        assert call.cost > 0
        assert "app.py:" in call.source
    assert calls[0].parameters == {"stream": False, "top_p": 0.5}
    provider.stop()
    project.replays_exactly()


def test_cached_tokens_are_counted_once_and_priced_as_cached(project, provider):
    provider.script = lambda request: Reply("Hi", cache_read=900, cache_write=50)
    run = project.record("""
        import anthropic
        anthropic.Anthropic().messages.create(
            model="claude-sonnet-4-5", max_tokens=9, messages=[{"role": "user", "content": "Hi"}]
        )
    """)
    assert run.tokens.input == 1000
    assert run.cost == pytest.approx((50 * 3 + 900 * 0.3 + 50 * 3.75 + 10 * 15) / 1e6)


def test_a_stream_that_is_left_is_one_finished_step_with_its_partial_text(project, provider):
    provider.script = lambda request: Reply(TEN_CHUNKS, pace=0.15)
    run = project.record("""
        import asyncio, itertools, openai
        request = dict(model="gpt-4o", messages=[{"role": "user", "content": "Hi"}], stream=True)
        def read_two(stream):
            print([chunk.choices[0].delta.content for chunk in itertools.islice(stream, 2)])
            return stream
        client = openai.OpenAI()
        kept = read_two(client.chat.completions.create(**request))
        read_two(client.chat.completions.create(**request)).close()
        read_two(client.chat.completions.create(**request))
        async def main():
            async for chunk in await openai.AsyncOpenAI().chat.completions.create(**request):
                if "1" in chunk.choices[0].delta.content:
                    break
        asyncio.run(main())
    """)
    assert len(run.select("llm")) == 4
    for step in run.select("llm"):
        assert step.status in ("abandoned", "cancelled")
        assert step.end
        assert step.reply.content.startswith("word0 word1 ")
        assert step.reply.content != TEN_CHUNKS
    project.replays_exactly()


def test_retries_are_attempts_of_one_call_and_a_replay_skips_their_pauses(project, provider):
    replies = iter([Reply("Busy", status=429, headers={"retry-after": 2}), Reply("Oops", status=500), Reply("Hi")])
    provider.script = lambda request: next(replies)
    run = project.record("""
        import openai
        print(openai.OpenAI().responses.create(model="gpt-4o", input="Hi").output_text)
    """)
    call = run.step("llm")
    assert [str(attempt.error) for attempt in call.retries] == ["HTTP 429: Busy", "HTTP 500: Oops"]
    assert (call.status, call.reply.content) == ("ok", "Hi")
    assert project.replays_exactly().step("llm").seconds < call.seconds


def test_a_conversation_that_the_provider_holds_is_shown_whole(project):
    run = project.record("""
        import openai
        client = openai.OpenAI()
        first = client.responses.create(model="gpt-4o", input="One")
        client.responses.create(model="gpt-4o", input="Two", previous_response_id=first.id)
    """)
    assert [message.content for message in run.step("llm#2").messages] == ["One", "You said One", "Two"]
