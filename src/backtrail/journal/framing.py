"""The bytes around the records."""

import struct

VERSION = 1
SIGNATURE = b"backtrail journal "
HEADER = SIGNATURE + b"%d\n" % VERSION
FRAME = struct.Struct("<IQ")  # the length of a record, and its XXH3 checksum

# MessagePack extension types
TYPED = 1  # [form, type, state]
SHARED = 2  # a digest, then a value that later records may refer to
REFERENCE = 3  # a digest
DIGEST_SIZE = 16
