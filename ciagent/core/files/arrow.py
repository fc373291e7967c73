"""Arrow arrays from Python values. `pyarrow.array` would import pandas, 0.3 s in each process."""

from array import array
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, compress, repeat
from operator import is_not
from typing import Any

import numpy as np
import pyarrow as pa

WRONG_TYPE = (pa.ArrowException, AttributeError, OverflowError, TypeError, ValueError)

_CODES = {
    pa.int32(): "i",
    pa.int64(): "q",
    pa.uint64(): "Q",
    pa.float64(): "d",
    pa.timestamp("us"): "q",
    pa.bool_(): "B",
}


def arrow_array(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """Text may be str or UTF-8 bytes, and a time is in microseconds. Raises one of `WRONG_TYPE`."""
    size = len(values)
    if not size or (values[0] is None and values[-1] is None and values.count(None) == size):
        return pa.nulls(size, kind)
    flags = bytes(map(is_not, values, repeat(None)))
    valid = np.frombuffer(flags, bool)
    present = list(compress(values, flags)) if 0 in flags else values
    children = None
    if pa.types.is_list(kind):
        buffers = [_offsets(present, valid)]
        children = [arrow_array(list(chain.from_iterable(present)), kind.value_type)]
    elif pa.types.is_string(kind):
        buffers = _text_buffers(present, valid)
    else:
        numbers = _spread(_CODES[kind], present, valid)
        buffers = [_bits(numbers) if pa.types.is_boolean(kind) else numbers]
    buffers = [pa.py_buffer(buffer) for buffer in (_bits(valid), *buffers)]
    return pa.Array.from_buffers(kind, size, buffers, children=children)


def _text_buffers(texts: Sequence[Any], valid: Any) -> list[Any]:
    with suppress(TypeError):  # some are str and some bytes
        if texts and type(texts[0]) is bytes:
            return [_offsets(texts, valid), b"".join(texts)]
        if all(map(str.isascii, texts)):
            return [_offsets(texts, valid), "".join(texts).encode()]
    texts = [text if type(text) is bytes else text.encode() for text in texts]
    return [_offsets(texts, valid), b"".join(texts)]


def _spread(code: str, numbers: Iterable[Any], valid: Any) -> Any:
    """With 0 in the place of each None. Unlike numpy, `array` refuses a float for an integer."""
    spread = np.zeros(len(valid), code)
    spread[valid] = np.frombuffer(array(code, list(numbers)), code)
    return spread


def _offsets(items: Sequence[Any], valid: Any) -> Any:
    offsets = np.zeros(len(valid) + 1, np.int32)
    np.cumsum(_spread("i", map(len, items), valid), out=offsets[1:])
    return offsets


def _bits(flags: Any) -> Any:
    return np.packbits(flags, bitorder="little")
