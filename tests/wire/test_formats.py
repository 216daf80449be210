import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import dialects
from support.provider import Reply

from backtrail.wire import FORMATS

SERVERS = {
    "openai.chat": dialects.openai_chat,
    "openai.responses": dialects.openai_responses,
    "anthropic.messages": dialects.anthropic_messages,
}
CALLS = st.lists(st.tuples(st.sampled_from("ab"), st.dictionaries(st.text(), st.text() | st.integers())), max_size=2)
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=2),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["choices", "content", "output", "usage"]), inner),
    max_leaves=5,
)


def streamed(events, newline="\n"):
    return "".join(f"data: {json.dumps(event, ensure_ascii=False)}{newline * 2}" for event in events).encode()


@pytest.mark.parametrize("name", SERVERS)
@given(text=st.text(), calls=CALLS, newline=st.sampled_from(["\n", "\r\n"]))
def test_a_stream_adds_up_to_the_whole_reply(name, text, calls, newline):
    whole, events = SERVERS[name]({"model": "m"}, Reply(text, calls))
    reply = FORMATS[name].read(json.dumps(whole).encode(), streamed=False)
    assert FORMATS[name].read(streamed(events, newline), streamed=True) == reply
    assert (reply.message.content, [(call.name, call.arguments) for call in reply.message.tool_calls]) == (text, calls)


@pytest.mark.parametrize("name", SERVERS)
@given(text=st.text(min_size=1), share=st.floats(0, 1))
def test_a_stream_that_is_cut_anywhere_gives_a_part_of_its_text(name, text, share):
    data = streamed(SERVERS[name]({"model": "m"}, Reply(text))[1])
    assert text.startswith(FORMATS[name].read(data[: int(len(data) * share)], streamed=True).message.content)


@pytest.mark.parametrize("name", SERVERS)
@given(body=JSON)
def test_a_body_of_another_shape_is_no_reply_or_an_empty_one(name, body):
    reply = FORMATS[name].read(json.dumps(body).encode(), streamed=False)
    assert reply is None or reply.message.tool_calls == ()
