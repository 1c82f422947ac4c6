"""Typed messages as MessagePack, with NumPy arrays in them. Nothing is pickled."""

from functools import lru_cache
from typing import Any, TypeVar, get_args

import numpy as np
from msgspec import msgpack

Message = TypeVar("Message")


def _from_array(array: np.ndarray) -> tuple[str, tuple[int, ...], memoryview]:
    return array.dtype.str, array.shape, np.ascontiguousarray(array).reshape(-1).data


@lru_cache(64)
def _dtype(annotation: Any, name: str) -> np.dtype:
    (wanted,) = get_args(get_args(annotation)[-1])
    if not np.issubdtype(dtype := np.dtype(name), wanted):
        raise TypeError(f"expected an array of {wanted.__name__}, not of {dtype}")
    return dtype


def _to_array(annotation: Any, fields: Any) -> np.ndarray:
    name, shape, data = fields
    return np.frombuffer(data, _dtype(annotation, name)).reshape(shape)


_ENCODER = msgpack.Encoder(enc_hook=_from_array)


def encode(message: object, room: int = 0) -> bytearray:
    """With `room` bytes left free at the start."""
    _ENCODER.encode_into(message, buffer := bytearray(room), room)
    return buffer


def decoder(kind: type[Message] | Any) -> "msgpack.Decoder[Message]":
    return msgpack.Decoder(kind, dec_hook=_to_array)
