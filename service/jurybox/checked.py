"""Values that are checked when they are made: a request's options, and the parts of a model."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


class Options(BaseModel):
    """What a request may set. An unknown name is refused."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Plain(BaseModel):
    """Part of a model: checked whenever it is made or loaded, and dumped as built-in values."""

    model_config = ConfigDict(frozen=True, extra="forbid")


def require(condition: object, complaint: str) -> None:
    """Fail a validator with this complaint, unless the condition holds."""
    if not condition:
        raise ValueError(complaint)


def _stored(dtype: str, dimensions: int, has_gaps: bool = False) -> PlainValidator:
    """An array is stored as its dtype, its shape and its bytes."""

    def restore(value: Any) -> NDArray[Any]:
        if isinstance(value, dict):
            require(value["dtype"] == dtype, f"expected {dtype} values")
            value = np.frombuffer(value["bytes"], dtype).reshape(value["shape"])
        require(isinstance(value, np.ndarray), "expected an array")
        require(value.ndim == dimensions, f"expected {dimensions} dimensions")
        is_fit = ~np.isinf(value) if has_gaps else np.isfinite(value)
        require(is_fit.all(), "expected finite values")
        return np.array(value, dtype, order="C")

    return PlainValidator(restore)


_DUMP = PlainSerializer(
    lambda array: {"dtype": array.dtype.str, "shape": list(array.shape), "bytes": array.tobytes()}
)

FloatVector = Annotated[Floats, _stored("<f8", 1), _DUMP]
FloatMatrix = Annotated[Floats, _stored("<f8", 2), _DUMP]
SingleVector = Annotated[Singles, _stored("<f4", 1), _DUMP]
SingleMatrix = Annotated[Singles, _stored("<f4", 2), _DUMP]
MatrixWithGaps = Annotated[Floats, _stored("<f8", 2, has_gaps=True), _DUMP]
IntVector = Annotated[NDArray[np.int32], _stored("<i4", 1), _DUMP]
IntMatrix = Annotated[NDArray[np.int32], _stored("<i4", 2), _DUMP]


def within(values: NDArray[Any], low: Any, high: int) -> bool:
    """Whether low ≤ value < high for each of the values."""
    return bool(((low <= values) & (values < high)).all())
