"""`lanes` as LLVM vector instructions, which LLVM fits to the registers of any processor.

numba's own vectoriser gives up on loops that read and write many rows of one array, as an FFT does.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from ememe.kernels import lanes
from ememe.kernels.lanes import LANES

INT32 = ir.IntType(32)
FUSED = ("contract",)  # a product and a sum may become one instruction


class LanesType(types.Type):
    def __init__(self, element: types.Type, llvm_element: ir.Type) -> None:
        super().__init__(f"Lanes({element})")
        self.element = element
        self.vector = ir.VectorType(llvm_element, LANES)


@register_model(LanesType)
class LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: LanesType) -> None:
        super().__init__(manager, lanes_type, lanes_type.vector)


SINGLE = LanesType(types.float32, ir.FloatType())
DOUBLE = LanesType(types.float64, ir.DoubleType())
MASK = LanesType(types.boolean, ir.IntType(1))


class Call:
    """One call that is being compiled."""

    def __init__(self, context: Any, builder: ir.IRBuilder, signature: Any, values: Sequence[ir.Value]) -> None:
        self.context = context
        self.builder = builder
        self.types = signature.args
        self.result_type = signature.return_type
        self.values = values

    def number(self, position: int, wanted: types.Type) -> ir.Value:
        return self.context.cast(self.builder, self.values[position], self.types[position], wanted)

    def vector(self, position: int, wanted: LanesType) -> ir.Value:
        """Return an argument as lanes of the wanted type. A number fills every lane."""
        given, value = self.types[position], self.values[position]
        if given == wanted:
            return value
        if isinstance(given, LanesType):
            convert = self.builder.fpext if wanted == DOUBLE else self.builder.fptrunc
            return convert(value, wanted.vector)
        first = self.builder.insert_element(wanted.vector(None), self.number(position, wanted.element), INT32(0))
        return self.shuffle(first, first, [0] * LANES)

    def operands(self) -> list[ir.Value]:
        """Return the last two arguments as lanes of one type."""
        wanted = _common_type(*self.types[-2:])
        return [self.vector(position, wanted) for position in (-2, -1)]

    def array(self, position: int) -> Any:
        return self.context.make_array(self.types[position])(self.context, self.builder, self.values[position])

    def pointer(self, position: int, index: Sequence[ir.Value]) -> ir.Value:
        return cgutils.get_item_pointer(self.context, self.builder, self.types[position], self.array(position), index)

    def float_pointer(self, index: Sequence[ir.Value]) -> ir.Value:
        """Return a pointer to lanes of the first argument, a float32 array."""
        return self.builder.bitcast(self.pointer(0, index), SINGLE.vector.as_pointer())

    def index(self, position: int) -> list[ir.Value]:
        if isinstance(self.types[position], types.Integer):
            return [self.number(position, types.intp)]
        return cgutils.unpack_tuple(self.builder, self.number(position, types.UniTuple(types.intp, 2)))

    def shuffle(self, a: ir.Value, b: ir.Value, order: Sequence[int]) -> ir.Value:
        """Pick lanes of `a` and, by the numbers from LANES on, of `b`."""
        return self.builder.shuffle_vector(a, b, ir.VectorType(INT32, LANES)(list(order)))


def _common_type(a: types.Type, b: types.Type) -> Any:
    """Return the type of lanes that two operands are brought to, or None if neither is lanes."""
    return next((each for each in (DOUBLE, SINGLE) if each in (a, b)), None)


def _is_float_array(array: types.Type) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


Generator = Callable[[Call], ir.Value | None]


def _defines(function: Any, typer: Callable[..., Any], *overloads: tuple) -> Callable[[Generator], Generator]:
    """Register the code for `function`. `typer` gives the result's type, or None for arguments that it refuses."""

    def register(generate: Generator) -> Generator:
        def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Sequence[ir.Value]) -> ir.Value:
            result = generate(Call(context, builder, signature, values))
            return context.get_dummy_value() if result is None else result

        type_callable(function)(lambda context: typer)
        for argument_types in overloads or [(types.VarArg(types.Any),)]:
            lower_builtin(function, *argument_types)(lower)
        return generate

    return register


_OPERANDS = ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType))


def _define_arithmetic(function: Any, instruction: Callable[..., ir.Value]) -> None:
    @_defines(function, _common_type, *_OPERANDS)
    def generate(call: Call) -> ir.Value:
        return instruction(call.builder, *call.operands(), flags=FUSED)


def _define_comparison(function: Any, sign: str) -> None:
    @_defines(function, lambda a, b: MASK if _common_type(a, b) else None, *_OPERANDS)
    def generate(call: Call) -> ir.Value:
        return call.builder.fcmp_ordered(sign, *call.operands())


def _define_extreme(function: Any, sign: str) -> None:
    @_defines(function, _common_type)
    def generate(call: Call) -> ir.Value:
        a, b = call.operands()
        return call.builder.select(call.builder.fcmp_ordered(sign, b, a), b, a)


_define_arithmetic(operator.add, ir.IRBuilder.fadd)
_define_arithmetic(operator.iadd, ir.IRBuilder.fadd)
_define_arithmetic(operator.sub, ir.IRBuilder.fsub)
_define_arithmetic(operator.mul, ir.IRBuilder.fmul)
_define_arithmetic(operator.truediv, ir.IRBuilder.fdiv)
_define_comparison(operator.lt, "<")
_define_comparison(operator.le, "<=")
_define_comparison(operator.gt, ">")
_define_comparison(operator.ge, ">=")
_define_extreme(lanes.minimum, "<")
_define_extreme(lanes.maximum, ">")


@_defines(operator.and_, lambda a, b: MASK if a == b == MASK else None, (MASK, MASK))
def _both(call: Call) -> ir.Value:
    return call.builder.and_(*call.values)


@_defines(operator.xor, lambda a, b: MASK if a == b == MASK else None, (MASK, MASK))
def _just_one(call: Call) -> ir.Value:
    return call.builder.xor(*call.values)


@_defines(operator.getitem, lambda a, i: a.element if isinstance(a, LanesType) else None, (LanesType, types.Integer))
def _one_lane(call: Call) -> ir.Value:
    return call.builder.extract_element(*call.values)


@_defines(lanes.full, lambda value: SINGLE)
@_defines(lanes.narrow, lambda values: SINGLE)
@_defines(lanes.widen, lambda values: DOUBLE)
def _convert(call: Call) -> ir.Value:
    return call.vector(0, call.result_type)


@_defines(lanes.load, lambda array, index: SINGLE if _is_float_array(array) else None)
def _load(call: Call) -> ir.Value:
    return call.builder.load(call.float_pointer(call.index(1)), align=4)


@_defines(lanes.store, lambda array, index, values: types.none if _is_float_array(array) else None)
def _store(call: Call) -> None:
    call.builder.store(call.vector(2, SINGLE), call.float_pointer(call.index(1)), align=4)


@_defines(lanes.new_block, lambda rows: types.CPointer(SINGLE))
def _new_block(call: Call) -> ir.Value:
    return call.builder.alloca(SINGLE.vector, call.number(0, types.intp))


@_defines(lanes.gather, lambda signal, starts, row, block: types.none if _is_float_array(signal) else None)
def _gather(call: Call) -> None:
    builder, row, block = call.builder, call.number(2, types.intp), call.values[3]
    last = builder.sub(call.array(1).nitems, row.type(1))
    vectors = []
    for lane in map(row.type, range(LANES)):
        own = builder.select(builder.icmp_signed("<", lane, last), lane, last)
        start = builder.add(builder.load(call.pointer(1, [own])), row)
        vectors.append(builder.load(call.float_pointer([start]), align=4))
    # Interleaving the first half of the vectors with the second, four times over, transposes them.
    half = LANES // 2
    riffle = [lane + source for lane in range(LANES) for source in (0, LANES)]
    for _ in range(int(math.log2(LANES))):
        pairs = zip(vectors[:half], vectors[half:])
        vectors = [call.shuffle(a, b, order) for a, b in pairs for order in (riffle[:LANES], riffle[LANES:])]
    for step, vector in enumerate(vectors):
        builder.store(vector, builder.gep(block, [builder.add(row, row.type(step))]))


@_defines(lanes.where, lambda condition, a, b: _common_type(a, b) if condition == MASK else None)
def _where(call: Call) -> ir.Value:
    return call.builder.select(call.values[0], *call.operands())


@_defines(lanes.sqrt, lambda values: values)
def _sqrt(call: Call) -> ir.Value:
    vector = call.result_type.vector
    name = f"llvm.sqrt.v{LANES}f{call.result_type.element.bitwidth}"
    function = cgutils.get_or_insert_function(call.builder.module, ir.FunctionType(vector, [vector]), name)
    return call.builder.call(function, call.values)


@_defines(lanes.log, lambda values: SINGLE if values == SINGLE else None)
def _log(call: Call) -> ir.Value:
    """With x = m * 2^e and m near 1, log x = e log 2 + 2 atanh((m - 1) / (m + 1)). LLVM's own goes lane by lane."""
    builder, floats, integers = call.builder, SINGLE.vector, ir.VectorType(INT32, LANES)
    mantissa_bits = integers(23)
    least_mantissa = integers(int(np.float32(math.sqrt(0.5)).view(np.int32)))
    bits = builder.bitcast(call.values[0], integers)
    exponent = builder.ashr(builder.sub(bits, least_mantissa), mantissa_bits)
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, mantissa_bits)), floats)
    ratio = builder.fdiv(builder.fsub(mantissa, floats(1.0)), builder.fadd(mantissa, floats(1.0)))
    square = builder.fmul(ratio, ratio)
    series = floats(2 / 9)
    for power in (7, 5, 3, 1):
        series = builder.fadd(builder.fmul(series, square, flags=FUSED), floats(2 / power), flags=FUSED)
    octaves = builder.fmul(builder.sitofp(exponent, floats), floats(math.log(2)), flags=FUSED)
    return builder.fadd(octaves, builder.fmul(series, ratio), flags=FUSED)
