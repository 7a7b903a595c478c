"""The two stages of `trainer train`, on one core."""

import time

import torch
from measure import Row, cpu_seconds

from fluxwatch.api import MOTOR_FAULTS
from fluxwatch_plugins.extractors.gfrf.image import CONTRACT
from fluxwatch_trainer.dataset import Windows, windows_of
from fluxwatch_trainer.fitting import Run, Schedule
from fluxwatch_trainer.network import FaultNet
from fluxwatch_trainer.population import FIRST_UNSEEN_SEED
from fluxwatch_trainer.shipped import examples_of

MOTORS, EPOCHS = 12, 10


def rows(_folder):
    windows_of(FIRST_UNSEEN_SEED - 1)  # loads the simulator's kernel
    started = time.process_time()
    parts = [windows_of(FIRST_UNSEEN_SEED + seed) for seed in range(MOTORS)]
    each_s = (time.process_time() - started) / MOTORS
    yield Row("Training set", f"{each_s:.2f} CPU-seconds a motor")

    torch.set_num_threads(1)
    examples = examples_of(Windows.joined([part for part in parts if part is not None]))
    run = Run(FaultNet(CONTRACT.shape, len(MOTOR_FAULTS)), examples, Schedule(1 + EPOCHS, 0), False)
    run.epoch()
    pace = len(examples) / cpu_seconds(run.epoch, EPOCHS)
    yield Row("Training", f"{pace:,.0f} windows per CPU-second")
