"""Reading a pickle or a joblib file into stand-ins, which only hold its values.

So a file needs no matching release of the library that wrote it, and loading calls nothing that it
names. `rebuilt` does hand its values to scikit-learn's own classes.
"""

import bz2
import gzip
import io
import lzma
import math
import pickle
import pkgutil
import zlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, Self, override

import numpy as np

_DECOMPRESS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x78": zlib.decompress,
    b"\x1f\x8b": gzip.decompress,
    b"BZh": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
    b"\x5d\x00": lzma.decompress,
}
# These only make arrays and numbers out of bytes.
_REAL = {"numpy.ndarray", "numpy.dtype", "_codecs.encode"} | {
    f"numpy.{core}.{name}"
    for core in ("core", "_core")
    for name in ("multiarray._reconstruct", "multiarray.scalar", "numeric._frombuffer")
}


class StandIn:
    """Whatever the file makes of a class or function that it names. Its type has that name."""

    entries: dict[Any, Any]  # if it is a kind of dict

    def __new__(cls, *arguments: Any, **named: Any) -> Self:
        """Keep the arguments."""
        self = super().__new__(cls)
        vars(self).update(arguments=arguments, state=None, entries={}, was_called=False)
        return self

    def __init__(self, *arguments: Any, **named: Any) -> None:
        self.was_called = True

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def extend(self, items: Any) -> None:
        """Drop the items of a subclass of list, which no supported step uses."""

    def __getattr__(self, name: str) -> Any:
        if not isinstance(self.state, dict) or name not in self.state:
            raise AttributeError(f"{type(self).__name__} has no {name}")
        value = self.state[name]
        return value.array if isinstance(value, _Array) else value


def sklearn_name(value: Any) -> str | None:
    """The name of scikit-learn's own class that this stands for. A subclass may do anything."""
    kind = type(value)
    is_own = isinstance(value, StandIn) and kind.__module__.startswith("sklearn.")
    return kind.__name__ if is_own else None


class _Array:
    """An array, which is known only once its pickled state has been read."""

    array: Any


class _PandasSeries(_Array):
    def __setstate__(self, state: dict[str, Any]) -> None:
        (values,) = state["_mgr"].state[1]
        self.array = values.array if isinstance(values, _Array) else values


class _JoblibArray(_Array):
    """joblib pickles an array's description, and writes its contents straight after that."""

    file: io.BytesIO

    def __setstate__(self, state: dict[str, Any]) -> None:
        dtype, shape = state["dtype"], state["shape"]
        if dtype.hasobject:
            self.array = _Unpickler(self.file).load()
            return
        if state.get("numpy_array_alignment_bytes") is not None:
            self.file.read(self.file.read(1)[0])
        data = bytearray(self.file.read(math.prod(shape) * dtype.itemsize))
        self.array = np.frombuffer(data, dtype).reshape(shape, order=state["order"])


def _new_of_protocol_0(kind: type[StandIn], base: object, entries: Any) -> StandIn:
    made = kind.__new__(kind)
    made.entries = entries or {}
    return made


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO) -> None:
        # With only these methods it cannot read ahead, into the contents of an array.
        super().__init__(SimpleNamespace(read=file.read, readline=file.readline))
        self._file = file

    @override
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" in _REAL:
            return super().find_class(module.replace("numpy.core", "numpy._core"), name)
        if name == "NumpyArrayWrapper":
            return type(name, (_JoblibArray,), {"file": self._file})
        if module.startswith("pandas") and name in ("NA", "Series"):
            return math.nan if name == "NA" else _PandasSeries
        if module in ("builtins", "__builtin__") and name in ("range", "xrange"):
            return range
        if name == "_reconstructor":
            return _new_of_protocol_0
        return type(name, (StandIn,), {"__module__": module})


def load(data: bytes) -> Any:
    """What was saved, with a stand-in for each object that is not a built-in value or an array."""
    decompress = next(
        (each for start, each in _DECOMPRESS.items() if data.startswith(start)), bytes
    )
    return _Unpickler(io.BytesIO(decompress(data))).load()


def rebuilt(value: Any) -> Any:
    """The real object, of the installed scikit-learn's classes. Anything else becomes None."""
    if isinstance(value, _Array):
        return value.array
    if isinstance(value, list | tuple):
        return type(value)(map(rebuilt, value))
    if isinstance(value, dict):
        return {key: rebuilt(item) for key, item in value.items()}
    if isinstance(value, type) and issubclass(value, StandIn):
        return _real_class(value)
    if not isinstance(value, StandIn):
        return value
    if (kind := _real_class(type(value))) is None:
        return None
    arguments, state = rebuilt(value.arguments), rebuilt(value.state)
    made = kind(*arguments) if value.was_called else kind.__new__(kind, *arguments)
    for key, item in value.entries.items():
        made[key] = rebuilt(item)
    if state is not None:
        getattr(made, "__setstate__", lambda state: vars(made).update(state))(state)
    return made


def _real_class(kind: type) -> Any:
    if not kind.__module__.startswith(("sklearn.", "scipy.sparse.")):
        return None
    found = pkgutil.resolve_name(f"{kind.__module__}:{kind.__name__}")
    # newObj is the function through which scikit-learn's compiled classes are pickled.
    return found if isinstance(found, type) or kind.__name__ == "newObj" else None
