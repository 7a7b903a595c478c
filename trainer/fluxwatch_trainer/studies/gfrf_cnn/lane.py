"""Exports the study's `vsslms` model as a lane for the daemon."""

from pathlib import Path

import msgspec
import numpy as np

from fluxwatch.api import Block
from fluxwatch_plugins.extractors.gfrf.response import MotorParameters
from fluxwatch_plugins.extractors.vsslms.extractor import VsslmsExtractor
from fluxwatch_trainer.studies.gfrf_cnn.closed_form import TABLE_1
from fluxwatch_trainer.studies.gfrf_cnn.cnn import scalings, slim_cnn
from fluxwatch_trainer.studies.gfrf_cnn.motor import FAULTS, RATE_HZ, parameter_table
from fluxwatch_trainer.studies.gfrf_cnn.study import EXPORTED, Results
from fluxwatch_trainer.studies.lanes import write_lane, write_recording
from fluxwatch_trainer.studies.supervised import Examples, accuracy, load_weights

_PROBES_A_RECORDING = 4
_SENSOR_NOISE_V = 0.12  # as on u_q; the paper holds u_d at zero


def export_lane(results: Results, folder: Path) -> None:
    """The model and its config, and a recording of each motor of Table 1 under the probe."""
    runs, trained = results.images[EXPORTED], results.identified[EXPORTED, "vsslms"]
    images = Examples.of(runs["vsslms"], runs["states"]).inputs[:64]
    model = slim_cnn(scalings(images)[str(trained["choice"])])
    load_weights(model, trained)
    write_lane(
        folder,
        extractor={"type": "vsslms", **msgspec.structs.asdict(EXPORTED.vsslms)},
        contract=VsslmsExtractor(EXPORTED.vsslms).contract,
        classifier=model,
        classes=(None, *FAULTS),
        examples=images,
        training={"signals": str(EXPORTED), "accuracy": accuracy(trained["confusion"])},
    )
    rng = np.random.default_rng(2)
    for name, parameters in zip(("healthy", *FAULTS), parameter_table(TABLE_1).T, strict=True):
        repeats = MotorParameters(*np.outer(parameters, np.ones(_PROBES_A_RECORDING)))
        channels = {key: values.ravel() for key, values in EXPORTED.record(repeats, rng).items()}
        t = np.arange(len(channels["speed"])) / RATE_HZ
        channels["u_d"] = rng.normal(0, _SENSOR_NOISE_V, len(t))
        write_recording(folder / f"{name}.csv.gz", Block(name, t, channels))
