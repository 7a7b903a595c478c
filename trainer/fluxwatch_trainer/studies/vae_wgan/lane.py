"""Exports the study's VAE-WGAN encoder and classifier as a lane for the daemon."""

from pathlib import Path

import msgspec
import numpy as np

from fluxwatch.api import INTER_TURN_SHORT
from fluxwatch_plugins.extractors.vae.extractor import TrainedRange, VaeExtractor
from fluxwatch_plugins.extractors.vae.signals import SIGNALS_CONTRACT, WINDOW_S
from fluxwatch_plugins.onnx_model import ModelCard
from fluxwatch_sim import Simulation
from fluxwatch_trainer.export import export_model
from fluxwatch_trainer.studies.lanes import write_lane, write_recording
from fluxwatch_trainer.studies.supervised import accuracy, load_weights, outputs
from fluxwatch_trainer.studies.vae_wgan.shorts import SHORTED_SHARES, TEST_LOADS, scenario
from fluxwatch_trainer.studies.vae_wgan.study import Results, latent_classifier

_RECORDING_S = 5.0


def export_lane(results: Results, folder: Path) -> None:
    """Both models and their config, and a recording of each class at a load unseen in training."""
    latent, examples = results.size.recipe.latent, results.test.inputs[::10]
    features = results.models["VAE-WGAN"].feature_network()
    seen = (results.training_windows[name] for name in TrainedRange.__struct_fields__)
    trained_range = TrainedRange(*((float(values.min()), float(values.max())) for values in seen))
    card = ModelCard(
        name="vae-encoder",
        labels=tuple(f"{kind} {i}" for kind in ("mean", "log variance") for i in range(latent)),
        contract=SIGNALS_CONTRACT,
        training=msgspec.to_builtins(trained_range),
    )
    encoder = (folder / "encoder.onnx").absolute()
    export_model(features, card, examples, encoder)

    trained, classifier = results.classifiers["VAE-WGAN"], latent_classifier(latent)
    load_weights(classifier, trained)
    write_lane(
        folder,
        extractor={"type": "vae", "encoder": str(encoder)},
        contract=VaeExtractor(encoder, WINDOW_S).contract,
        classifier=classifier,
        classes=[INTER_TURN_SHORT if share else None for share in SHORTED_SHARES],
        examples=outputs(features, examples),
        training={"accuracy": accuracy(trained["confusion"])},
    )
    rng = np.random.default_rng(2)
    for label, share in enumerate(SHORTED_SHARES):
        name = f"short-{share * 100:g}" if share else "healthy"
        block = Simulation(scenario(label, TEST_LOADS[1], rng)).advance(_RECORDING_S)
        write_recording(folder / f"{name}.csv.gz", block)
