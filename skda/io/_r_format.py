"""R's serialisation, as in .rds and .RData files, read as data only: functions are passed over.

The format is described in the manual "R Internals". No library is used because, as of rdata 1.1 and
rds2py 0.10, the first stops at the raw vectors that hold sequences, the second at any function in a
workspace and at Latin-1 text, and both expand a file of 100 bytes into gigabytes.
"""

import struct
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skda.io import _files
from skda.io._files import ReadError, check_size

RDS = b"X\n\x00\x00"
WORKSPACE = b"RDX"
#: Each takes a few hundred bytes of memory, and as little as eight of the file.
MAX_OBJECTS = 2_000_000
NA_INTEGER = -(2**31)

# R's numbers for its types.
SYMBOL, PAIRLIST, CLOSURE, ENVIRONMENT, PROMISE, CALL, SPECIAL, BUILTIN = range(1, 9)
LOGICAL = 10
INTEGER = 13
DOUBLE = 14
COMPLEX = 15
TEXT = 16
DOTS = 17
LIST = 19
EXPRESSION = 20
BYTECODE, POINTER, WEAK_REFERENCE, RAW, S4 = range(21, 26)
_COMPACT = 238
_LIST_WITH_ATTRIBUTES = 239
_CALL_WITH_ATTRIBUTES = 240
_REPEAT = 243
_FIRST_OF_REPEATS = 244
_NULL = 254
_REFERENCE = 255
_WITHOUT_CONTENT = {241, 242, 250, 251, 252, 253, _NULL}  # and R's built-in environments
_NAMED_ELSEWHERE = {247, 248, 249}  # such as packages
_CHAINS = {PAIRLIST, CLOSURE, PROMISE, CALL, DOTS}
_CHAINS_IN_BYTECODE = {PAIRLIST, CALL, _LIST_WITH_ATTRIBUTES, _CALL_WITH_ATTRIBUTES, _FIRST_OF_REPEATS}
_NUMBERS = {LOGICAL: ">i4", INTEGER: ">i4", DOUBLE: ">f8", COMPLEX: ">c16", RAW: "u1"}
_HAS_ATTRIBUTES = 1 << 9
_HAS_TAG = 1 << 10
_IS_LATIN1 = 1 << 14
_EMPTY_SLOT = "\x01NULL\x01"
_INTEGER = struct.Struct(">i")


@dataclass(slots=True)
class RObject:
    """`value` is an array, a list of texts or objects, or pairs of a name and an object.

    The slots of an S4 object are its attributes.
    """

    type: int
    value: Any = ()
    attributes: dict[str, "RObject"] = field(default_factory=dict)

    def __getitem__(self, name: str) -> "RObject":
        return self.attributes.get(name, NULL)

    def __contains__(self, name: str) -> bool:
        return self[name] is not NULL


NULL = RObject(_NULL)


def parse(data: bytes) -> dict[str, RObject]:
    """A workspace's objects by name, or the one object of an .rds file under the name ""."""
    is_workspace = data.startswith(WORKSPACE)
    parser = _Parser(data, start=7 if is_workspace else 2)
    content = parser.item()
    return dict(content.value) if is_workspace else {"": content}


class _Parser:
    def __init__(self, data: bytes, start: int) -> None:
        self.data = data
        self.position = start
        self.references: list[RObject] = []
        self.n_objects = self.n_texts = self.n_expanded = 0
        version = self.integer()
        self.take(8)  # the versions of R that wrote it and that can read it
        native = self.take(self.length()).tobytes().decode() if version > 2 else "UTF-8"
        self.encoding = native if native.upper().startswith(("CP", "ISO")) else "utf-8"

    def take(self, size: int) -> memoryview:
        start = self.position
        self.position += size
        if size < 0 or self.position > len(self.data):
            raise ValueError("it ends too early")
        return memoryview(self.data)[start : self.position]

    def integer(self) -> int:
        return _INTEGER.unpack(self.take(4))[0]

    def length(self) -> int:
        length = self.integer()
        return int.from_bytes(self.take(8), "big") if length == -1 else length

    def count_object(self) -> None:
        self.n_objects += 1
        check_size(self.n_objects, MAX_OBJECTS, "R objects")

    def count_texts(self, n: int) -> None:
        self.n_texts += max(n, 0)
        check_size(self.n_texts, _files.MAX_TEXT_CELLS, "cells of text")

    def text(self) -> str | None:
        flags = self.integer()
        size = self.integer()
        if size == -1:
            return None
        stored = self.take(size)
        try:
            return str(stored, "cp1252" if flags & _IS_LATIN1 else "utf-8")
        except UnicodeDecodeError:
            return str(stored, self.encoding, "replace")

    def texts(self) -> list[str | None]:
        self.count_texts(n := self.length())
        return [self.text() for _ in range(n)]

    def remember(self, found: RObject) -> RObject:
        """Symbols and environments are written once, and afterwards referred to by number."""
        self.references.append(found)
        return found

    def item(self) -> RObject:
        self.count_object()
        flags = self.integer()
        kind = flags & 0xFF
        if kind in _WITHOUT_CONTENT:
            return NULL
        if kind == _REFERENCE:
            return self.references[(flags >> 8 or self.integer()) - 1]
        if kind == SYMBOL:
            name = self.text()
            return self.remember(NULL if name == _EMPTY_SLOT else RObject(SYMBOL, name))
        if kind in _NAMED_ELSEWHERE:
            self.integer()
            return self.remember(RObject(kind, self.texts()))
        if kind in _CHAINS:
            return self.chain(flags)
        if kind == ENVIRONMENT:
            return self.environment()
        if kind == _COMPACT:
            return self.compact()
        found = RObject(kind)
        if kind in (POINTER, WEAK_REFERENCE):
            self.remember(found)
        found.value = self.content(kind)
        if flags & _HAS_ATTRIBUTES:
            found.attributes = dict(self.item().value)
        return found

    def content(self, kind: int) -> Any:
        if kind in _NUMBERS:
            dtype = np.dtype(_NUMBERS[kind])
            return np.frombuffer(self.take(self.length() * dtype.itemsize), dtype)
        if kind == TEXT:
            return self.texts()
        if kind in (LIST, EXPRESSION):
            check_size(n := self.length(), MAX_OBJECTS, "R objects")
            return [self.item() for _ in range(n)]
        if kind == POINTER:
            return [self.item(), self.item()]
        if kind in (SPECIAL, BUILTIN):
            self.take(self.length())
        elif kind == BYTECODE:
            self.integer()
            self.skip_bytecode()
        elif kind not in (S4, WEAK_REFERENCE):
            raise ValueError(f"it has an object of the unknown type {kind}")
        return ()

    def chain(self, flags: int) -> RObject:
        """A linked list, in a loop, since a workspace may have more objects than Python has stack."""
        found = RObject(flags & 0xFF, [])
        while flags & 0xFF in _CHAINS:
            if flags & _HAS_ATTRIBUTES:
                self.item()
            tag = self.item() if flags & _HAS_TAG else NULL
            found.value.append((tag.value if tag.type == SYMBOL else "", self.item()))
            flags = self.integer()
        self.position -= 4
        if (last := self.item()) is not NULL:
            found.value.append(("", last))
        return found

    def environment(self) -> RObject:
        found = self.remember(RObject(ENVIRONMENT, []))
        self.integer()  # whether it is locked
        _, unhashed, hashed, attributes = (self.item() for _ in range(4))
        found.value = [pair for bucket in (unhashed, *hashed.value) for pair in bucket.value]
        found.attributes = dict(attributes.value)
        return found

    def compact(self) -> RObject:
        """R's short forms of a sequence such as 1:n, of numbers as text, and of a wrapped vector."""
        about, state, attributes = (self.item() for _ in range(3))
        form = about.value[0][1].value
        if form in ("compact_intseq", "compact_realseq"):
            n, first, step = state.value
            self.n_expanded += max(int(n), 0)
            check_size(self.n_expanded, _files.MAX_TEXT_CELLS, "numbers in sequences")
            kind = INTEGER if form == "compact_intseq" else DOUBLE
            value: Any = (first + step * np.arange(int(n))).astype(_NUMBERS[kind])
        elif form == "deferred_string":
            numbers = state.value[0][1]
            self.count_texts(len(numbers.value))
            kind = TEXT
            value = [None if np.isnan(number) else f"{number:.15g}" for number in floats(numbers)]
        elif form.startswith("wrap_"):
            wrapped = state.value[0][1] if state.type == PAIRLIST else state.value[0]
            kind = wrapped.type
            value = wrapped.value
        else:
            raise ReadError(
                f"It has a vector in the form {form!r}, which only the R package that made it reads."
            )
        return RObject(kind, value, dict(attributes.value))

    def skip_bytecode(self) -> None:
        self.item()
        for _ in range(self.length()):
            kind = self.integer()
            if kind == BYTECODE:
                self.skip_bytecode()
            else:
                self.skip_constant(kind)

    def skip_constant(self, kind: int) -> None:
        while kind in _CHAINS_IN_BYTECODE:
            if kind == _FIRST_OF_REPEATS:
                self.integer()
                kind = self.integer()
            if kind in (_LIST_WITH_ATTRIBUTES, _CALL_WITH_ATTRIBUTES):
                self.item()
            self.item()
            self.skip_constant(self.integer())
            kind = self.integer()
        if kind == _REPEAT:
            self.count_object()
            self.integer()
        else:
            self.item()


def floats(vector: RObject) -> np.ndarray:
    """A vector of numbers, with NaN for R's NA."""
    values = vector.value.astype(float)
    if vector.type != DOUBLE:
        values[vector.value == NA_INTEGER] = np.nan
    return values
