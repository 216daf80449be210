import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.model.trace_context import Trace, parse

TRACE, SPAN = "ab" * 16, "cd" * 8


@given(st.integers(1, 2**128 - 1), st.integers(1, 2**64 - 1), st.integers(0, 3))
def test_a_header_that_we_send_is_read_back(trace, span, flags):
    sent = Trace(f"{trace:032x}", flags, "vendor=1")
    assert parse(*sent.headers(span).values()) == (sent, span)
    assert int(sent.run_id, 16)


@pytest.mark.parametrize(
    "header",
    [
        f"ff-{TRACE}-{SPAN}-01",
        f"00-{TRACE}-{'0' * 16}-01",
        f"00-{TRACE}-{SPAN}-01-more",
        f"01-{TRACE}-{SPAN}-01x",
        "",
        None,
    ],
)
def test_a_void_header_is_no_context(header):
    assert parse(header, "vendor=1") is None


def test_a_later_version_is_read_and_passed_on_as_the_first_without_unknown_flags():
    trace, span = parse(f"cc-{TRACE}-{SPAN}-ff-future", "bad\nstate")
    assert trace.headers(span) == {"traceparent": f"00-{TRACE}-{SPAN}-03"}
