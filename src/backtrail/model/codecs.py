"""How to store, and build again, the types that have no attributes to copy."""

import collections
import datetime
import decimal
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

from backtrail.model.values import type_name


class Codec(NamedTuple):
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


CODECS: dict[str, Codec] = {}


def register_codec(cls: type | str, encode: Callable[[Any], Any], decode: Callable[[Any], Any]) -> None:
    """Make values of `cls` replayable: `encode` gives data that can be stored, and `decode` takes that data back."""
    CODECS[cls if isinstance(cls, str) else type_name(cls)] = Codec(encode, decode)


def _encode_moment(moment: datetime.datetime) -> str:
    zone = getattr(moment.tzinfo, "key", None)
    return moment.isoformat() + (f"[{zone}]" if zone else "")


def _decode_moment(text: str) -> datetime.datetime:
    from zoneinfo import ZoneInfo

    stamp, _, zone = text.rstrip("]").partition("[")
    moment = datetime.datetime.fromisoformat(stamp)
    return moment.astimezone(ZoneInfo(zone)) if zone else moment


def _decode_path(text: str) -> object:
    from pathlib import Path

    return Path(text)


def _decode_fraction(text: str) -> object:
    from fractions import Fraction

    return Fraction(text)


def _decode_local_time(fields: list[Any]) -> object:
    from time import struct_time

    return struct_time(fields)


register_codec(tuple, list, tuple)
register_codec(set, lambda items: sorted(items, key=repr), set)
register_codec(frozenset, lambda items: sorted(items, key=repr), frozenset)
register_codec(dict, lambda mapping: [[key, item] for key, item in mapping.items()], dict)  # keys that are not text
register_codec(int, hex, lambda text: int(text, 16))  # beyond 64 bits
register_codec(str, lambda text: text.encode(errors="surrogatepass"), lambda data: data.decode(errors="surrogatepass"))
register_codec(bytearray, bytes, bytearray)
register_codec(complex, repr, complex)
register_codec(range, lambda span: [span.start, span.stop, span.step], lambda state: range(*state))
register_codec(collections.deque, list, collections.deque)
register_codec(datetime.datetime, _encode_moment, _decode_moment)
register_codec(datetime.date, datetime.date.isoformat, datetime.date.fromisoformat)
register_codec(datetime.time, datetime.time.isoformat, datetime.time.fromisoformat)
register_codec(datetime.timedelta, datetime.timedelta.total_seconds, lambda seconds: datetime.timedelta(0, seconds))
register_codec(decimal.Decimal, str, decimal.Decimal)
register_codec(uuid.UUID, str, uuid.UUID)
register_codec("fractions:Fraction", str, _decode_fraction)
register_codec("pathlib:PosixPath", str, _decode_path)
register_codec("pathlib._local:PosixPath", str, _decode_path)
register_codec("time:struct_time", lambda at: [*at, at.tm_zone, at.tm_gmtoff], _decode_local_time)
