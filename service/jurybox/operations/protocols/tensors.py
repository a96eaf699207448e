"""The Open Inference Protocol's tensors, as JSON and as raw bytes."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, SkipValidation

from jurybox.errors import Problem, quoted

Datatype = Literal[
    "BOOL",
    "UINT8",
    "UINT16",
    "UINT32",
    "UINT64",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "FP16",
    "FP32",
    "FP64",
    "BYTES",
]
Parameters = dict[str, Any] | None
_DTYPES = {"BOOL": np.dtype("?")} | {
    f"{name}{8 * size}": np.dtype(f"<{kind}{size}")
    for name, kind in (("UINT", "u"), ("INT", "i"), ("FP", "f"))
    for size in (1, 2, 4, 8)[name == "FP" :]
}


class Tensor(TypedDict):
    """`data` is row-major, flat or nested. A binary tensor has `parameters.binary_data_size`."""

    name: str
    datatype: Datatype
    shape: list[Annotated[int, Field(ge=0, lt=2**63)]]
    parameters: NotRequired[Parameters]
    data: NotRequired[SkipValidation[list[Any] | None]]


def parameter(parameters: Parameters, name: str, default: Any = None) -> Any:
    """One of the parameters, which may be absent altogether."""
    return parameters.get(name, default) if parameters else default


def flat_values(tensors: list[Tensor], binary: memoryview) -> Iterator[Any]:
    """Each tensor's values in row-major order: an array of numbers, or else a list."""
    for tensor in tensors:
        shape, size = tensor["shape"], parameter(tensor.get("parameters"), "binary_data_size")
        if len(shape) not in (1, 2) or 0 in shape:
            raise fault(tensor, "needs the shape [rows, columns], with at least one of each")
        if size is None:
            values = _from_json(tensor)
        elif type(size) is int and 0 <= size <= len(binary):
            values, binary = _from_bytes(tensor, binary[:size]), binary[size:]
        else:
            raise fault(
                tensor,
                f"has a binary_data_size of {quoted(size)}, but {len(binary):,} bytes are left "
                "after the JSON, whose length Inference-Header-Content-Length gives",
            )
        if len(values) != math.prod(shape):
            raise fault(tensor, f"has {len(values):,} values, which do not fit its shape {shape}")
        yield values
    if binary:
        raise Problem("invalid_rows", f"The last {len(binary):,} bytes belong to no input.")


def fault(tensor: Tensor, complaint: str) -> Problem:
    """The error for an input that is wrong in this way."""
    return Problem("invalid_rows", f"Input {quoted(tensor['name'])} {complaint}.")


def _from_json(tensor: Tensor) -> Any:
    """The values as written, whatever the datatype, so that none is rounded or cut short."""
    data: Any = tensor.get("data")
    width = math.prod(tensor["shape"][1:])
    if isinstance(data, np.ndarray):
        if data.shape[1:] in ((), (width,)):
            return data.ravel()
    elif not isinstance(data, list):
        raise fault(tensor, "needs data, as a list")
    elif not data or type(data[0]) is not list:
        return data
    elif set(map(type, data)) == {list} and set(map(len, data)) == {width}:
        return list(chain.from_iterable(data))
    raise fault(tensor, f"has rows that do not fit its shape {tensor['shape']}")


def _from_bytes(tensor: Tensor, raw: memoryview) -> Any:
    if (dtype := _DTYPES.get(tensor["datatype"])) is None:
        return _texts(tensor, raw.tobytes())
    if len(raw) % dtype.itemsize:
        raise fault(tensor, f"has {len(raw):,} bytes, which are not whole {tensor['datatype']}s")
    return np.frombuffer(raw, dtype)


def _texts(tensor: Tensor, raw: bytes) -> list[str]:
    """Each element is its length in four bytes, and then its text."""
    texts, end = [], 0
    while end < len(raw):
        start = end + 4
        if (end := start + int.from_bytes(raw[end:start], "little")) > len(raw):
            raise fault(tensor, "is cut short")
        try:
            texts.append(raw[start:end].decode())
        except UnicodeError:
            raise fault(tensor, "holds bytes that are not UTF-8 text") from None
    return texts


def as_rows(values: Any, width: int) -> Any:
    """Flat values as the rows that `readers.payload.tables` takes."""
    if isinstance(values, list):
        return [values[start : start + width] for start in range(0, len(values), width)]
    rows = values.reshape(-1, width)
    # As floats, true and false or a long code would no longer match a category's levels.
    if rows.dtype.kind == "b" or (
        rows.dtype.kind != "f" and max(int(rows.max()), -int(rows.min())) > 2**53
    ):
        return rows.tolist()
    return rows.astype(np.float64, copy=False)


def datatype_of(label: object) -> Datatype:
    """The protocol's type for labels like this one."""
    return "BOOL" if isinstance(label, bool) else "INT64" if isinstance(label, int) else "BYTES"


def labels_of(classes: list[Any], winners: NDArray[Any], binary: bool) -> Any:
    """The winning classes, as a tensor's `data` or as its bytes."""
    if not isinstance(classes[0], str):
        labels = np.array(classes)[winners]
        return labels.tobytes() if binary else labels
    if not binary:
        return [classes[index] for index in winners.tolist()]
    packed = [len(text).to_bytes(4, "little") + text for text in map(str.encode, classes)]
    return b"".join([packed[index] for index in winners.tolist()])
