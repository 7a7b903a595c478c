"""The paper's spectra, computed from the motor's parameters."""

import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import FloatArray
from fluxwatch_plugins.extractors.gfrf.response import MotorParameters, second_order
from fluxwatch_trainer.studies.gfrf_cnn.cnn import SIDE
from fluxwatch_trainer.studies.gfrf_cnn.motor import (
    STATES,
    alternating_states,
    draw_motors,
    paper_motors,
    parameter_table,
)
from fluxwatch_trainer.studies.supervised import Examples

S_AXIS = np.linspace(0, 100, SIDE)
"""In 1/s. The paper's Table 2 comes out with s real, not on the imaginary axis."""

TABLE_1 = paper_motors(
    resistance=np.array([5.0, 6.0, 5.0, 5.0]),
    friction=np.array([3e-5, 3e-5, 6.4e-5, 3e-5]),
    flux=np.array([0.186, 0.186, 0.186, 0.091]),
)
TABLE_2 = np.array([[0.6279, 0.0865], [0.8769, 0.1245], [0.7465, 0.1845], [0.1503, 0.0207]])
"""The paper's maximum and minimum for each state of Table 1."""


def spectra(motors: MotorParameters) -> NDArray[np.float32]:
    """|H2| on `S_AXIS`, as images `[motor, 1, s1, s2]`."""
    table = parameter_table(motors).astype(np.float32)
    s = S_AXIS.astype(np.float32)
    h2 = second_order(MotorParameters(*table[:, :, None, None, None]), s[:, None], s)
    return np.asarray(np.abs(h2), np.float32)


def table_2() -> FloatArray:
    """Our values for `TABLE_2`."""
    pixels = spectra(TABLE_1).reshape(len(STATES), -1)
    return np.column_stack([pixels.max(1), pixels.min(1)]).astype(float)


def closed_form_examples(per_state: int) -> Examples:
    states = alternating_states(per_state)
    return Examples.of(spectra(draw_motors(states, np.random.default_rng(0))), states)
