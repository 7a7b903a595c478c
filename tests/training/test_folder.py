"""A user's folder: its layout, its duplicates and its split."""

import numpy as np
import pytest

from fluxwatch.api import Block, InputError, RecordingWriter
from fluxwatch_trainer.plant.folder import read_folder
from fluxwatch_trainer.plant.overlap import Fingerprint, recordings_of
from fluxwatch_trainer.plant.split import hold_out
from fluxwatch_trainer.plant.windows import load_plant

PAIRS = ["healthy/a.csv", "healthy/b.csv", "rub/a.csv", "rub/b.csv"]


def write(path, seed, rows=slice(None), start_s=0.0):
    """One second of noise, or some rows of it."""
    noise = np.random.default_rng(seed).normal(size=(5, 1000))[:, rows]
    channels = dict(zip(("i_d", "i_q", "u_d", "u_q", "speed"), noise, strict=True))
    path.parent.mkdir(parents=True, exist_ok=True)
    with RecordingWriter(path) as writer:
        writer.write(Block("motor", start_s + np.arange(noise.shape[1]) / 1000, channels))


def lay_out(root, names, settings=None):
    for seed, name in enumerate(names):
        path = root / name
        write(written := path.with_suffix(".csv"), seed)
        written.rename(path)
    if settings:
        (root / "motor.toml").write_text(settings)
    return root


def numbered(root):
    files = read_folder(root)
    return files, recordings_of(files, [Fingerprint.of(file) for file in files])


def test_folders_name_the_motor_and_the_faults(tmp_path):
    names = ["fan/Healthy/a.csv", "fan/Dry Bearing + overheating/may/b.CSV", "pump/baseline/c.csv"]
    lay_out(tmp_path, [*names, "fan/Healthy/._a.csv"])
    (tmp_path / "fan/Healthy/notes.docx").touch()
    found = [(f.motor.folder.name, sorted(f.faults), f.for_baseline) for f in read_folder(tmp_path)]
    assert found == [
        ("fan", ["dry_bearing", "overheating"], False),
        ("fan", [], False),
        ("pump", [], True),
    ]


@pytest.mark.parametrize(
    ("names", "settings", "message"),
    [
        ([], None, "holds no .csv"),
        (["a.csv", "b.csv"], None, "a.csv: has no label"),
        (PAIRS[:2], None, "every recording is healthy"),
        (PAIRS[2:], None, "no healthy recordings"),
        (PAIRS[:3], None, "too few recordings to split: `rub` has 1"),
        (PAIRS[1:], None, "too few recordings to split: `healthy` has 1"),
        ([*PAIRS, "anomaly/a.csv"], None, "not a fault that a model learns"),
        ([*PAIRS, "rub #2/a.csv"], None, "letters, digits or _"),
        ([*PAIRS, "leak/a.txt"], None, "leak: holds no .csv"),
        ([f"fan/{name}" for name in PAIRS], "warm = true", "into each motor's own folder"),
        (PAIRS, "warn = true", "did you mean 'warm'"),
        (PAIRS, "warm = ", "not valid TOML"),
        (PAIRS, 'intervals."rub/c.csv" = [[0, 1]]', "'rub/c.csv' is no fault recording"),
        (PAIRS, 'intervals."rub/a.csv" = [[1, 0]]', "the start first"),
        (PAIRS, 'intervals."rub/a.csv" = [[5, 9]]', "an interval starts at 5 s"),
    ],
)
def test_a_bad_folder_is_refused_with_its_cause(names, settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_plant(lay_out(tmp_path, names, settings), seed=0)


def test_an_unreadable_recording_or_a_missing_folder_is_named(tmp_path):
    (lay_out(tmp_path, PAIRS) / "rub/b.csv").write_text("when,what\n1,2\n")
    with pytest.raises(InputError, match=r"rub/b\.csv: "):
        load_plant(tmp_path, seed=0)
    with pytest.raises(InputError, match="absent: No such file"):
        load_plant(tmp_path / "absent", seed=0)


def test_a_copy_is_refused_whatever_its_name_clock_and_compression(tmp_path):
    write(lay_out(tmp_path, PAIRS) / "rub/z.csv.gz", seed=2, start_s=500)
    with pytest.raises(InputError, match=r"z\.csv\.gz: a duplicate of .*rub/a\.csv"):
        load_plant(tmp_path, seed=0)


def test_an_excerpt_is_one_recording_with_its_source_if_their_labels_agree(tmp_path):
    write(lay_out(tmp_path, PAIRS) / "healthy/c.csv", seed=2, rows=slice(37, 500))
    with pytest.raises(InputError, match="same samples under different labels"):
        numbered(tmp_path)
    (tmp_path / "motor.toml").write_text('intervals."rub/*" = [[0.6, 0.9]]')
    _, (first, second, excerpt, source, other) = numbered(tmp_path)
    assert excerpt == source
    assert len({first, second, source, other}) == 4


def test_only_the_interval_is_a_fault_and_only_what_precedes_it_is_healthy(tmp_path):
    file = read_folder(lay_out(tmp_path, PAIRS, 'intervals."rub/b.csv" = [[0.4, 0.6]]'))[-1]
    said = [file.faults_during(start, start + 0.1) for start in (0.2, 0.35, 0.45, 0.8)]
    assert said == [set(), None, {"rub"}, None]


def test_every_label_is_on_both_sides_and_every_motor_keeps_a_baseline(tmp_path):
    names = [f"fan/{label}/{n}.csv" for label in ("healthy", "rub") for n in range(6)]
    names += ["pump/healthy/only.csv", "pump/leak/a.csv", "pump/leak+rub/b.csv"]
    files, recordings = numbered(lay_out(tmp_path, names))
    splits = {frozenset(hold_out(files, recordings, seed)) for seed in range(20)}
    assert len(splits) > 1
    for held_out in splits:
        for checked in (True, False):
            side = [f for f, n in zip(files, recordings, strict=True) if (n in held_out) == checked]
            assert {name for f in side for name in f.faults or ["ok"]} == {"ok", "rub", "leak"}
            assert any(file.path.name == "only.csv" for file in side) != checked
