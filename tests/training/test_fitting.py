"""The training loop, its checkpoints and the export."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fluxwatch.api import Contract, InputError
from fluxwatch_plugins.classifiers.onnx import SHIPPED_MODEL
from fluxwatch_plugins.onnx_model import ModelCard
from fluxwatch_trainer import checkpoint, dataset, fitting, team
from fluxwatch_trainer.export import export_model, load_network
from fluxwatch_trainer.fitting import Examples, Run, Schedule, fit, loss_of
from fluxwatch_trainer.network import FaultNet

SHAPE = (1, 4, 4)
SCHEDULE = Schedule(epochs=6, seed=1, batch=25)


def task():
    """101 examples: two processes share each batch unevenly, and one gets none of the last."""
    torch.manual_seed(0)
    images = torch.randn(101, *SHAPE)
    targets = (images.mean((1, 2, 3)) > 0).float()[:, None]
    return FaultNet(SHAPE, 1), Examples(images, targets, torch.ones_like(targets))


def trained(schedule=SCHEDULE, checkpoints=None):
    network, examples = task()
    fit(network, examples, schedule, checkpoints=checkpoints)
    return torch.nn.utils.parameters_to_vector(network.parameters()).detach()


def interrupt(folder, monkeypatch, after_epochs):
    epoch = Run.epoch

    def until_stopped(run):
        if run.epochs_done == after_epochs:
            raise KeyboardInterrupt
        epoch(run)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "epoch", until_stopped)
        trained(checkpoints=folder)


def test_the_seed_decides_the_result():
    assert torch.equal(trained(), trained())
    assert not torch.equal(trained(), trained(replace(SCHEDULE, seed=2)))


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path, monkeypatch, capsys):
    interrupt(tmp_path, monkeypatch, after_epochs=3)
    assert torch.equal(trained(checkpoints=tmp_path), trained())
    assert "Resuming after epoch 3 of 6" in capsys.readouterr().err


def test_other_settings_do_not_take_up_a_checkpoint(tmp_path, monkeypatch):
    interrupt(tmp_path, monkeypatch, after_epochs=3)
    other = replace(SCHEDULE, seed=2)
    assert torch.equal(trained(other, tmp_path), trained(other))


def test_a_checkpoint_cannot_run_code(tmp_path, monkeypatch):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    interrupt(tmp_path, monkeypatch, after_epochs=1)
    torch.save({"network": Touch()}, next(tmp_path.glob("run-*.pt")))
    with pytest.raises(InputError, match="not a usable checkpoint"):
        trained(checkpoints=tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_motor_is_simulated_once_unless_its_file_is_damaged(tmp_path, monkeypatch):
    calls = []

    def simulate(seed):
        calls.append(seed)
        rows = np.arange(3) + seed
        return dataset.Windows(rows / 2, rows, rows > 1, rows / 3, rows > 2) if seed else None

    monkeypatch.setattr(dataset, "windows_of", simulate)
    monkeypatch.setattr(checkpoint, "map_seeds", lambda work, seeds, _: list(map(work, seeds)))
    first = checkpoint.simulate_motors([0, 1, 2], tmp_path)
    next(tmp_path.glob("motor-2-*")).write_bytes(b"PK\x03\x04 cut short")
    again = checkpoint.simulate_motors([0, 1, 2], tmp_path)
    assert calls == [0, 1, 2, 2]
    assert again[0] is None
    assert np.array_equal(again[1].findings, first[1].findings)


@pytest.mark.parametrize("mixed", [False, True])
def test_a_step_reads_nothing_back_from_the_device(mixed):
    called = set()

    class Spy(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            called.add(function.overloadpacket.__name__)
            return function(*args, **(kwargs or {}))

    run = Run(*task(), SCHEDULE, mixed)
    with Spy():
        run.step(torch.arange(25))
    assert "_fused_adamw_" in called
    assert not called & {"_local_scalar_dense", "nonzero", "masked_select", "equal", "is_nonzero"}


@pytest.mark.parametrize(("losses", "chosen"), [((0.2, 0.201), True), ((0.2, 0.21), False)])
def test_mixed_precision_must_match_float32_on_validation(losses, chosen, monkeypatch):
    network, examples = task()
    before, answers = loss_of(network, examples), iter(losses)
    monkeypatch.setattr(fitting, "loss_of", lambda *_: next(answers))
    assert fitting.mixed_is_as_accurate(network, examples, SCHEDULE, examples) is chosen
    assert loss_of(network, examples) == before


def test_two_processes_train_the_same_network_as_one(tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    launch += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    launch += ["--local-addr", "127.0.0.1", __file__, tmp_path]
    on_cpu = os.environ | {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run(launch, check=True, env=on_cpu)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    assert torch.equal(first, second)
    # Sums in another order differ in the last bits.
    torch.testing.assert_close(first, trained(), atol=1e-3, rtol=0)


def test_the_shipped_weights_load_into_torch():
    network, model = load_network(SHIPPED_MODEL)
    images = torch.randn(8, *model.card.contract.shape, generator=torch.Generator().manual_seed(0))
    np.testing.assert_allclose(network(images).detach(), model.run(images.numpy()), atol=1e-4)


def test_a_diverged_network_does_not_replace_a_model(tmp_path):
    network, examples = task()
    torch.nn.init.constant_(network.head.bias, torch.nan)
    path = tmp_path / "model.onnx"
    path.write_bytes(b"good")
    card = ModelCard(name="toy", labels=("up",), contract=Contract("toy", 1, SHAPE))
    with pytest.raises(RuntimeError, match="differs"):
        export_model(network, card, examples.images, path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"good"]


if __name__ == "__main__":  # as one of torchrun's processes
    with team.joined():
        folder = Path(sys.argv[1])
        torch.save(trained(checkpoints=folder / "checkpoint"), folder / f"{team.rank()}.pt")
    threads = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    assert not [name for name in threads if "gloo" in name]
