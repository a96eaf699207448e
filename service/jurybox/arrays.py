"""Array types, and their stored form: a dtype, a shape and bytes."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


class Plain(BaseModel):
    """Part of a model: checked whenever it is made or loaded, and dumped as built-in values."""

    model_config = ConfigDict(frozen=True, extra="forbid")


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def _stored(dtype: str, dimensions: int) -> PlainValidator:
    def restore(value: Any) -> NDArray[Any]:
        if isinstance(value, dict):
            require(value["dtype"] == dtype, f"expected {dtype} values")
            value = np.frombuffer(value["bytes"], dtype).reshape(value["shape"])
        require(isinstance(value, np.ndarray), "expected an array")
        require(value.ndim == dimensions, f"expected {dimensions} dimensions")
        require(np.isfinite(value).all(), "expected finite values")
        return np.array(value, dtype, order="C")

    return PlainValidator(restore)


_DUMP = PlainSerializer(
    lambda array: {"dtype": array.dtype.str, "shape": list(array.shape), "bytes": array.tobytes()}
)

FloatVector = Annotated[Floats, _stored("<f8", 1), _DUMP]
FloatMatrix = Annotated[Floats, _stored("<f8", 2), _DUMP]
IntVector = Annotated[NDArray[np.int32], _stored("<i4", 1), _DUMP]
IntMatrix = Annotated[NDArray[np.int32], _stored("<i4", 2), _DUMP]
