"""The instruction set, and the layouts that Python and the native code share.

An instruction is nine integers: code, length, the result, three operands, two arguments of its own, and the address
of the function that runs it, if it is one of the extras.
A result or an operand is an address, whose three lowest bits are flags.
"""

from enum import IntEnum, auto

WIDTH = 9
BLOCK = 256  # rows of a loop that are worked on at once, so that they stay in the first-level cache

LOCAL = 1  # the address counts from the start of the workspace
MOVES = 2  # it advances with the block of rows
VECTOR = 4  # it has a value for each row, not one for all


class Op(IntEnum):
    # Elementwise, with vector loops.
    ADD = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()
    CHAIN = auto()  # a * b, but 0 where a is 0 even if b is not finite
    LESS = auto()
    AT_MOST = auto()
    EQUAL = auto()
    MAX = auto()
    MIN = auto()
    COPY = auto()
    NEG = auto()
    ABS = auto()
    SQRT = auto()
    EXP = auto()
    LOG = auto()
    LOG1P = auto()
    EXPM1 = auto()
    SIGMOID = auto()
    SOFTPLUS = auto()
    SOFTPLUS_BESIDE = auto()  # cheaper, given the sigmoid b, but only exact enough for a term of a sum
    ANCHOR = auto()  # a where finite and 0 elsewhere, with no gradient
    SELECT = auto()
    GUARD = auto()  # b if a, else c, which is -inf; the gradient doesn't wait for a
    # Elementwise, one value at a time.
    POW = auto()
    FLOOR = auto()
    ROUND = auto()
    SIN = auto()
    COS = auto()
    TANH = auto()
    ARCTAN2 = auto()
    SPECIAL = auto()  # one of SciPy's special functions
    # Rows from a short vector.
    GATHER = auto()
    LINEAR = auto()  # b + constant columns times the coefficients a
    # Sums over rows.
    SUM = auto()
    DOT = auto()  # the sum of CHAIN
    SUM_LOG1P = auto()
    SUM_SOFTPLUS = auto()  # b is the sigmoid of a
    SCATTER = auto()
    PROJECT = auto()  # the transpose of LINEAR
    # On whole vectors and matrices.
    CUMSUM = auto()
    MATMUL = auto()
    CHOLESKY = auto()
    SOLVE = auto()
    INVERSE = auto()  # the lower triangle of the inverse of a a'
    CALL = auto()  # a kernel, whose first operand lists its inputs
    ADD_TO = auto()
    LOOP = auto()
    # Nodes of a graph that are no instruction of their own.
    INPUT = auto()
    CONSTANT = auto()
    VIEW = auto()
    PLACE = auto()  # the sum of its arguments, each at an offset


class Frame(IntEnum):
    """The integers that describe one use of a tape. Each thread has a frame and a workspace of its own."""

    RUN = 0
    CODE = auto()
    LENGTH = auto()
    WORKSPACE = auto()  # the inputs are at its start
    INPUTS = auto()
    RESULT = auto()
    OUTPUTS = auto()
    STOP = auto()
    DRAWS_DONE = auto()
    TUNE = auto()  # draws that are not kept
    POINTS = auto()  # where the others go, one after another
    # The whitening: x = shift + scales * z + z[dense_index] @ dense_columns.
    SHIFT = auto()
    SCALES = auto()
    DENSE = auto()
    DENSE_INDEX = auto()
    DENSE_COLUMNS = auto()
