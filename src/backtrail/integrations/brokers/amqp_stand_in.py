"""What a replayed client talks to in place of a broker. It agrees to everything, and delivers nothing."""

import asyncio
import socket
import struct
from contextlib import suppress
from typing import Any

from pamqp import commands, frame

_serving: set[asyncio.Task[None]] = set()
_CAPABILITIES: Any = dict.fromkeys(
    ("publisher_confirms", "basic.nack", "consumer_cancel_notify", "exchange_exchange_bindings"), True
)


async def connect() -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    ours, theirs = socket.socketpair()
    _serving.add(task := asyncio.create_task(_serve(*await asyncio.open_connection(sock=ours))))
    task.add_done_callback(_serving.discard)
    return await asyncio.open_connection(sock=theirs)


async def _serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(EOFError, OSError):
        try:
            await reader.readexactly(len(b"AMQP0091"))
            writer.write(frame.marshal(commands.Connection.Start(server_properties={"capabilities": _CAPABILITIES}), 0))
            while True:
                head = await reader.readexactly(7)
                _, channel, asked = frame.unmarshal(
                    head + await reader.readexactly(struct.unpack(">I", head[3:])[0] + 1)
                )
                if (answer := _answer(asked)) is not None:
                    writer.write(frame.marshal(answer, channel))
        finally:
            writer.close()


def _answer(asked: Any) -> Any:
    if isinstance(asked, commands.Connection.StartOk):
        return commands.Connection.Tune(channel_max=2047, frame_max=1 << 17)
    if asked.name == "Heartbeat":
        return asked
    if not getattr(asked, "synchronous", False) or getattr(asked, "nowait", False):
        return None
    group, _, name = asked.valid_responses[0].partition(".")
    answer = getattr(getattr(commands, group), name)
    known = {"message_count": 0, "consumer_count": 0} | dict(asked)
    return answer(**{field: known[field] for field in answer.__slots__ if field in known})
