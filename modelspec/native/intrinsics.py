"""What Numba lacks for code that works on raw memory and calls C functions by address.

This file alone uses the names that Numba and llvmlite don't promise to keep.
"""

from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

type Pointer = Any

OPTIONS = {"error_model": "numpy", "_nrt": False}
_INTERNAL = {**OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

# None of these assumes finite values: infinities and NaN carry meaning in a density.
kernel = njit(**_INTERNAL, fastmath={"contract"})
inlined = njit(**_INTERNAL, fastmath={"contract"}, forceinline=True)
pasted = njit(**_INTERNAL, inline="always")  # LLVM would optimise all that it calls again for each level of callers
reduction = njit(**_INTERNAL, fastmath={"contract", "reassoc", "nsz"})


def forget_cached(function: Any) -> None:
    """Empty Numba's cache on disk for one function."""
    FunctionCache(function).flush()


def _cast(result: Any, instruction: str) -> Any:
    @intrinsic
    def cast(_: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(arguments[0], context.get_value_type(result))

        return result(value), generate

    return cast


floats_at = _cast(types.CPointer(types.float64), "inttoptr")
integers_at = _cast(types.CPointer(types.int64), "inttoptr")
address_of = _cast(types.int64, "ptrtoint")
bits_of = _cast(types.int64, "bitcast")
from_bits = _cast(types.float64, "bitcast")


@inlined
def after(pointer: Pointer, count: int) -> Pointer:
    return floats_at(address_of(pointer) + 8 * count)


@intrinsic
def reference(_: Any, value: Any) -> Any:
    """A pointer to a copy of `value` on the stack, as Fortran takes its arguments."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once_value(builder, arguments[0])

    return types.CPointer(value)(value), generate


def _caller(result: Any) -> Any:
    @intrinsic
    def call(_: Any, address: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            passed = cgutils.unpack_tuple(builder, values[1])
            returned = ir.VoidType() if result is types.void else context.get_value_type(result)
            function = ir.FunctionType(returned, [value.type for value in passed])
            value = builder.call(builder.inttoptr(values[0], function.as_pointer()), passed)
            return context.get_dummy_value() if result is types.void else value

        return result(address, arguments), generate

    return call


call_function = _caller(types.float64)
call_routine = _caller(types.void)


def _on_two_floats(name: str) -> Any:
    @intrinsic
    def function(_: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            double = ir.DoubleType()
            declared = builder.module.declare_intrinsic(name, [double], ir.FunctionType(double, [double, double]))
            return builder.call(declared, values, fastmath=("nnan", "nsz"))

        return types.float64(types.float64, types.float64), generate

    return function


# For values that are never NaN. A loop that gathers these uses vector instructions, unlike one with `min`.
lesser, greater = _on_two_floats("llvm.minnum"), _on_two_floats("llvm.maxnum")
