"""Mask a credential that a model spells out over several events of a stream."""

import re

from backtrail.model.secrets import secrets

_DELTA = re.compile(rb'"(?:content|text|delta|arguments|partial_json|thinking)":\s*"((?:[^"\\]|\\.)*+)"')


def mask_stream(data: bytes) -> bytes:
    """`data` itself if it holds no credential. A mask takes the place of the credential's first fragment."""
    spans = [found.span(1) for found in _DELTA.finditer(data)]
    hits = list(secrets.find(b"".join(data[start:end] for start, end in spans)))
    if not hits:
        return secrets.mask(data)
    parts, copied, offset = [], 0, 0
    for start, end in spans:
        shift = start - offset  # from a place in the joined text to its place in the stream
        offset += end - start
        for first, last, mask in hits:
            if first + shift < end and last + shift > start:
                parts += [data[copied : max(first + shift, start)], mask if first + shift >= start else b""]
                copied = min(last + shift, end)
    return secrets.mask(b"".join([*parts, data[copied:]]))
