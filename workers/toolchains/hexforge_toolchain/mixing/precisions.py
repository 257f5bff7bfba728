"""What each precision rounds to, and what it costs."""

from hexforge_toolchain.refining.choice import Widths
from hexforge_toolchain.refining.simulation import Simulation
from hexforge_toolchain.refining.wiring import Unit

# By unit.
Mix = dict[str, str]

FLOAT = "fp16"
# The cheapest first: the bits of activations, the largest integer of a weight, and the time of a multiply-add. Those
# times are a rule of thumb, from the bits of the two factors.
_TABLE = {
    "8a8w": (8, 127, 1),
    "16a4w": (16, 7, 2),
    "16a4w_block": (16, 7, 2),
    "16a8w": (16, 127, 2),
    "16a16w": (16, 32767, 4),
    FLOAT: (16, 32767, 8),
}
_MULTIPLY_ADDS_FOR_A_BYTE = 1
# A float layer among quantized ones is converted to and from, and rounds more than the simulation shows.
_CONVERTING = 1000


def bits(precision: str) -> int:
    return _TABLE[precision][0]


def levels(precision: str) -> int:
    return _TABLE[precision][1]


def rank(precision: str) -> int:
    return list(_TABLE).index(precision)


def cost(unit: Unit, precision: str) -> float:
    size = unit.elements * bits(precision) / 8 * (_CONVERTING if precision == FLOAT else 1)
    return unit.multiply_adds * _TABLE[precision][2] + size * _MULTIPLY_ADDS_FOR_A_BYTE


def widths(simulation: Simulation, mix: Mix) -> Widths:
    """Weights of 16 bits count as exact."""
    found = Widths({}, {layer: own for layer in simulation.layers if (own := levels(mix[layer.name])) < 1 << 8})
    for edge in simulation.edges:
        if own_bits := [bits(mix[name]) for name in edge.units if mix[name] != FLOAT]:
            found.bits[edge] = min(*own_bits, edge.most_bits if mix[edge.units[-1]] != FLOAT else 16)
    return found
