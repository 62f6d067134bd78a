"""Lanes: a few numbers that a kernel treats as one, such as a value for each expert.

In a kernel, a record's array field is a `Lanes` value. Arithmetic and comparisons act on every
lane at once, in vector instructions, and a scalar stands for itself in each lane:

    sums.points = sums.points * left + earned

Each function's body is its meaning in NumPy, and the tests hold the compiled form equal to it.
"""

import operator
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

Lanes = Any
F = TypeVar("F", bound=Callable[..., Any])


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"Lanes({element}, {width})")

    def can_convert_from(self, _: Any, other: Any) -> Any:
        return numba.core.typeconv.Conversion.safe if isinstance(other, types.Number) else None


class _Record(types.Record):  # type: ignore[misc]
    @property
    def dtype(self) -> np.dtype[np.void]:
        return np.dtype((np.void, self.size))


register_model(_Record)(models.RecordModel)


@register_model(_Lanes)
class _Vector(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.width))


def type_of(value: object) -> Any:
    """As `numba.typeof`, with lanes for the array fields of records."""
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([type_of(part) for part in value], type(value))
    if isinstance(value, np.ndarray) and value.dtype.names:
        return types.Array(_field_type(value.dtype), value.ndim, "C")
    return numba.typeof(value)


def _field_type(dtype: Any) -> Any:
    if dtype.names:
        fields = [
            (name, {"type": _field_type(dtype[name]), "offset": dtype.fields[name][1]})
            for name in dtype.names
        ]
        return _Record(fields, dtype.itemsize, aligned=False)
    element = numba.from_dtype(dtype.base)
    return _Lanes(element, *dtype.shape) if dtype.shape else element


_PATTERNS: dict[int, list[tuple[Any, ...]]] = {
    1: [(_Lanes,)],
    2: [(_Lanes, _Lanes), (_Lanes, types.Type), (types.Type, _Lanes)],
    3: [(types.Any,) * 3],
}


def _compiled_as(result: Callable[..., Any], emit: Callable[..., Any]) -> Callable[[F], F]:
    """Give a function of lanes its `result` type, and its instructions."""
    arity = result.__code__.co_argcount

    def register(function: F) -> F:
        @wraps(result)  # numba reads the number of arguments from the signature
        def typer(*given: Any) -> Any:
            fits = len(given) == arity and any(isinstance(kind, _Lanes) for kind in given)
            return result(*given) if fits else None

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(_Emitter(context, builder, signature, values))

        type_callable(function)(lambda _: typer)
        for pattern in _PATTERNS[arity]:
            lower_builtin(function, *pattern)(lower)
        return function

    return register


class _Emitter:
    """The arguments of one call, while its instructions are written."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder = context, builder
        self.kinds, self.values, self.result = signature.args, values, signature.return_type
        self.vector = context.get_value_type(self.result)

    def operands(self, skip: int = 0) -> list[Any]:
        """The arguments after the first `skip`, with scalars spread over the lanes."""
        kind, given = _first_lanes(*self.kinds[skip:]), zip(self.values, self.kinds, strict=True)
        return [self.context.cast(self.builder, *pair, kind) for pair in list(given)[skip:]]

    @property
    def real(self) -> bool:
        return isinstance(_first_lanes(*self.kinds).element, types.Float)

    def intrinsic(self, name: str) -> Any:
        operands = self.operands()
        suffix = f"v{self.result.width}f{self.result.element.bitwidth}"
        signature = ir.FunctionType(self.vector, [self.vector] * len(operands))
        module = self.builder.module
        function = cgutils.get_or_insert_function(module, signature, f"llvm.{name}.{suffix}")
        return self.builder.call(function, operands)

    def lanes(self, argument: int = 0) -> list[Any]:
        value, width = self.values[argument], self.kinds[argument].width
        return [self.builder.extract_element(value, _index(lane)) for lane in range(width)]


def _index(number: int) -> Any:
    return ir.Constant(ir.IntType(32), number)


def _first_lanes(*kinds: Any) -> Any:
    return next(kind for kind in kinds if isinstance(kind, _Lanes))


def _common(a: Any, b: Any) -> Any:
    both = isinstance(a, _Lanes) and isinstance(b, _Lanes)
    return None if both and a != b else _first_lanes(a, b)


def _mask(a: Any, b: Any) -> Any:
    return _common(a, b) and _Lanes(types.boolean, _first_lanes(a, b).width)


@lower_cast(types.Number, _Lanes)  # type: ignore[untyped-decorator]
def _spread(context: Any, builder: Any, given: Any, wanted: _Lanes, value: Any) -> Any:
    blank = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    element = context.cast(builder, value, given, wanted.element)
    first = builder.insert_element(blank, element, _index(0))
    zeros = ir.Constant(ir.VectorType(ir.IntType(32), wanted.width), None)
    return builder.shuffle_vector(first, blank, zeros)


def _arithmetic(name: str, real: str, whole: str) -> None:
    def emit(call: _Emitter) -> Any:
        return getattr(call.builder, real if call.real else whole)(*call.operands())

    for spelling in (name, "i" + name.rstrip("_")):
        _compiled_as(_common, emit)(getattr(operator, spelling))


def _comparison(name: str, sign: str) -> None:
    def emit(call: _Emitter) -> Any:
        compare = call.builder.fcmp_ordered if call.real else call.builder.icmp_signed
        return compare(sign, *call.operands())

    _compiled_as(_mask, emit)(getattr(operator, name))


_arithmetic("add", "fadd", "add")
_arithmetic("sub", "fsub", "sub")
_arithmetic("mul", "fmul", "mul")
_arithmetic("truediv", "fdiv", "")
_arithmetic("and_", "", "and_")
_arithmetic("or_", "", "or_")
_arithmetic("lshift", "", "shl")
_arithmetic("rshift", "", "ashr")
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _comparison(_name, _sign)

_compiled_as(lambda a: a, lambda call: call.builder.fneg(*call.values))(operator.neg)
_compiled_as(lambda a: a, lambda call: call.intrinsic("fabs"))(abs)
_compiled_as(lambda a: types.intp, lambda call: call.vector(call.kinds[0].width))(len)
_compiled_as(
    lambda a, lane: a.element if isinstance(a, _Lanes) else None,
    lambda call: call.builder.extract_element(*call.values),
)(operator.getitem)


@_compiled_as(
    lambda mask, a, b: _common(a, b),
    lambda call: call.builder.select(call.values[0], *call.operands(skip=1)),
)
def where(mask: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """`a` in the lanes of the mask, and `b` in the others. One of the two must be lanes."""
    return np.where(mask, a, b)


@_compiled_as(lambda value, like: like, lambda call: call.operands()[0])
def spread(value: float, like: Lanes) -> Lanes:
    return np.full_like(like, value)


def _choice(sign: str) -> Callable[[_Emitter], Any]:
    def emit(call: _Emitter) -> Any:
        a, b = call.operands()
        compare = call.builder.fcmp_ordered if call.real else call.builder.icmp_signed
        return call.builder.select(compare(sign, b, a), b, a)

    return emit


@_compiled_as(_common, _choice(">"))
def maximum(a: Lanes, b: Lanes) -> Lanes:
    return np.maximum(a, b)


@_compiled_as(_common, _choice("<"))
def minimum(a: Lanes, b: Lanes) -> Lanes:
    return np.minimum(a, b)


@_compiled_as(lambda a: a, lambda call: call.intrinsic("sqrt"))
def sqrt(a: Lanes) -> Lanes:
    return np.sqrt(a)


@_compiled_as(lambda a, b, c: _first_lanes(a, b, c), lambda call: call.intrinsic("fma"))
def multiply_add(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """a·b + c, which a kernel rounds only once."""
    return a * b + c


def _fold(step: Callable[[Any, Any, Any], Any]) -> Callable[[_Emitter], Any]:
    """Half against half while the lanes are even, then one by one."""

    def emit(call: _Emitter) -> Any:
        builder, value, width = call.builder, call.values[0], call.kinds[0].width
        while width % 2 == 0:
            width //= 2
            kind = ir.VectorType(ir.IntType(32), width)
            halves = (ir.Constant(kind, [*range(start, start + width)]) for start in (0, width))
            value = step(builder, *(builder.shuffle_vector(value, value, half) for half in halves))
        result, *others = (builder.extract_element(value, _index(lane)) for lane in range(width))
        for other in others:
            result = step(builder, result, other)
        return result

    return emit


@_compiled_as(lambda a: a.element, _fold(lambda builder, a, b: builder.fadd(a, b)))
def total(a: Lanes) -> float:
    return total(a[: len(a) // 2] + a[len(a) // 2 :]) if len(a) % 2 == 0 else float(sum(a))


@_compiled_as(
    lambda a: a.element,
    _fold(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a)),
)
def least(a: Lanes) -> float:
    return float(min(a))


def _emit_count(call: _Emitter) -> Any:
    bits = call.builder.bitcast(call.values[0], ir.IntType(call.kinds[0].width))
    return call.builder.ctpop(call.builder.zext(bits, call.vector))


@_compiled_as(lambda mask: types.int64, _emit_count)
def count(mask: Lanes) -> int:
    return int(np.count_nonzero(mask))


def _converter(element: Any, instruction: str) -> Callable[[F], F]:
    return _compiled_as(
        lambda a: _Lanes(element, a.width),
        lambda call: getattr(call.builder, instruction)(call.values[0], call.vector),
    )


@_converter(types.float32, "sitofp")
def singles(integers: Lanes) -> Lanes:
    return integers.astype(np.float32)


@_converter(types.int64, "bitcast")
def to_bits(doubles: Lanes) -> Lanes:
    return doubles.view(np.int64)


@_converter(types.float64, "bitcast")
def from_bits(integers: Lanes) -> Lanes:
    return integers.view(np.float64)


def _data(call: _Emitter) -> Any:
    return call.context.make_array(call.kinds[0])(call.context, call.builder, call.values[0]).data


def _emit_load(call: _Emitter) -> Any:
    return call.builder.load(call.builder.bitcast(_data(call), call.vector.as_pointer()), align=1)


@_compiled_as(lambda array, like: _Lanes(array.dtype, like.width), _emit_load)
def load(array: Any, like: Lanes) -> Lanes:
    """The start of a contiguous array, in as many lanes as `like` has."""
    return array[: len(like)].copy()


def _emit_gather(call: _Emitter) -> Any:
    builder, data, result = call.builder, _data(call), ir.Constant(call.vector, ir.Undefined)
    for lane, index in enumerate(call.lanes(1)):
        value = builder.load(builder.gep(data, [index]))
        result = builder.insert_element(result, value, _index(lane))
    return result


@_compiled_as(lambda array, indices: _Lanes(array.dtype, indices.width), _emit_gather)
def gather(array: Any, indices: Lanes) -> Lanes:
    return array[indices]


def _emit_store(call: _Emitter) -> Any:
    value = call.values[1]
    call.builder.store(value, call.builder.bitcast(_data(call), value.type.as_pointer()), align=1)
    return call.context.get_dummy_value()


@_compiled_as(lambda array, a: types.none if array.dtype == a.element else None, _emit_store)
def store(array: Any, a: Lanes) -> None:
    """Write to the start of a contiguous array."""
    array[: len(a)] = a


@_converter(types.int64, "sext")
def longs(integers: Lanes) -> Lanes:
    return integers.astype(np.int64)


def zeros(width: int, kind: type[np.number[Any]]) -> Lanes:
    """In a kernel, the width must be a constant."""
    return np.zeros(width, kind)


@type_callable(zeros)  # type: ignore[untyped-decorator]
def _type_zeros(_: Any) -> Any:
    def typer(width: Any, kind: Any) -> Any:
        constant = isinstance(width, types.IntegerLiteral)
        return _Lanes(kind.instance_type, width.literal_value) if constant else None

    return typer


@lower_builtin(zeros, types.Integer, types.NumberClass)  # type: ignore[untyped-decorator]
def _lower_zeros(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.get_constant_null(signature.return_type)
