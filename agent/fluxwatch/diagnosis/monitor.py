"""One motor, from blocks of samples to alarms. It runs on sample time, never on the wall clock."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from fluxwatch.diagnosis.alarms import Alarm, Alarms
from fluxwatch.diagnosis.baseline import Baseline, comparable, decode_stored, encode_json
from fluxwatch.diagnosis.gathering import Gathering
from fluxwatch.diagnosis.lanes import Batch, Lane, score_together
from fluxwatch.diagnosis.learning import Learning
from fluxwatch.diagnosis.opinions import Opinions
from fluxwatch.diagnosis.results import AlarmChange, Assessment, Verdict, state_of
from fluxwatch.diagnosis.settings import MotorSettings
from fluxwatch.diagnosis.stretches import Stretches
from fluxwatch.diagnosis.summary import Summary
from fluxwatch.diagnosis.waveform import Waveform
from fluxwatch.errors import InputError
from fluxwatch.lane import Evidence, Image, Json, MotorFacts, Watcher, Window
from fluxwatch.signals import Block, Layout

STATE_FORMAT = 1
_PATIENCE_S = 10.0


class _Saved(msgspec.Struct):
    format: int
    age_s: float
    alarms: dict[str, Alarm]
    lanes: dict[str, Json]


class Monitor:
    def __init__(self, lanes: Sequence[Lane], settings: MotorSettings, baseline: Baseline | None):
        self._lanes = lanes
        self._settings = settings
        self._stretches = Stretches()
        self._waveform = Waveform()
        self._start(baseline)

    def _start(self, baseline: Baseline | None) -> None:
        self._alarms = Alarms(self._settings)
        self._opinions = Opinions()
        self._gathering = Gathering()
        self.summary = Summary()
        self._estimates: dict[str, float | None] = {}
        self._age_s = 0.0
        self._fed = self._worked = False
        self.batches: list[Batch] = []
        """Extracted, and not yet judged."""
        self._learning: Learning | None = None
        self._learning_problem: str | None = None
        self._second_ends_s: float | None = None
        self._watchers: list[Watcher] = []
        self._names: tuple[str, ...] = ()
        self.baseline: Baseline | None = None
        """None while it is being learned."""
        if baseline:
            self._watch(baseline)
        else:
            facts = MotorFacts(self._settings.pole_pairs, self._settings.warm)
            self._learning = Learning(self._lanes, facts)

    def _watch(self, baseline: Baseline) -> None:
        if missing := [lane.name for lane in self._lanes if lane.name not in baseline.lanes]:
            raise InputError(
                f"the baseline was learned for the extractors {', '.join(baseline.lanes)}, not for "
                f"{', '.join(missing)}; use the config that it was learned with, or learn again"
            )
        self._watchers = [lane.extractor.watcher(baseline.lanes[lane.name]) for lane in self._lanes]
        self.baseline, self._learning = baseline, None

    def feed(self, block: Block) -> list[AlarmChange]:
        """Take the next samples; raise `InputError` if their channels do not fit.

        The newest 0.1 s may wait for more, but never if that could delay raising an alarm.
        """
        self.extract(block)
        return self.judge()

    def extract(self, block: Block) -> None:
        """The first half of `feed`, after which many motors' `batches` can be scored together."""
        if (names := tuple(block.channels)) != self._names:
            learned = self.baseline or self._learning
            usable = comparable(block, learned.channels) if learned and learned.channels else block
            layout = Layout.of(usable.channels)
            self._work(self._gathering.take())
            self._layout, self._usable, self._names = layout, tuple(usable.channels), names
        if self._usable != names:
            channels = {name: block.channels[name] for name in self._usable}
            block = Block(block.motor, block.t, channels, block.gap)
        if ready := self._gathering.add(block):
            self._work(ready)
            self._worked = True

    def judge(self) -> list[AlarmChange]:
        """The second half of `feed`."""
        changes = self._judge() if self.batches else []
        if self._worked and self._stretches.now is not None and not self._suspects_a_fault():
            self._gathering.relax(self._stretches.now)
        self._worked = False
        return changes

    def _suspects_a_fault(self) -> bool:
        for alarm in self._alarms.by_fault.values():
            for streak in alarm.streaks.values():
                if streak.faulty_windows and not alarm.level:
                    return True
        return False

    def _work(self, blocks: Sequence[Block]) -> None:
        for stretch in (s for block in blocks for s in self._stretches.cut(block, self._layout)):
            if not self._fed:
                self._fed, self._alarms.age_offset_s = True, self._age_s - float(stretch.t[0])
            self._waveform.add(stretch)
            if self._learning:
                stretch = self._learn(self._learning, stretch)
            if len(stretch):
                self._collect([watcher.feed(stretch) for watcher in self._watchers])

    def _collect(self, windows_by_lane: Sequence[Sequence[Window]]) -> None:
        pairs = zip(self._lanes, windows_by_lane, strict=False)
        self.batches += [Batch(lane, windows) for lane, windows in pairs if windows]

    def finish(self) -> list[AlarmChange]:
        """Judge what is left at the end of a recording."""
        self._work(self._gathering.take())
        self._collect([watcher.flush() for watcher in self._watchers])
        return self._judge()

    def _learn(self, learning: Learning, stretch: Block) -> Block:
        """Learn from the stretch, and return what is left of it once the baseline stands."""
        # Learning ends after whole seconds, so that the cut into blocks makes no difference.
        while len(stretch):
            start_s = float(stretch.t[0])
            ends_s = start_s if self._second_ends_s is None else self._second_ends_s
            if start_s >= ends_s and learning.running_s >= self._settings.learn_seconds:
                try:
                    self._watch(learning.finish())
                    return stretch
                except InputError as error:
                    self._start(None)
                    self._learning_problem = f"learning started again: {error}"
                    return stretch.part(len(stretch))
            while start_s >= ends_s:
                ends_s += max(1, math.floor(start_s - ends_s), math.ulp(ends_s))
            self._second_ends_s = ends_s
            stop = int(np.searchsorted(stretch.t, ends_s))
            learning.feed(stretch.part(0, stop))
            stretch = stretch.part(stop)
        return stretch

    def _judge(self) -> list[AlarmChange]:
        batches, self.batches = self.batches, []
        score_together(batches)
        scored = [
            (batch.lane, batch.lane.with_blind_spots(window), scores)
            for batch in batches
            for window, scores in zip(batch.windows, batch.scores or (), strict=True)
        ]
        scored.sort(key=lambda entry: entry[1].time)
        changes = []
        for lane, window, scores in scored:
            self._estimates |= window.estimates
            speaker = f"{lane.name}/{window.kind}"
            opinions = self._opinions.add(speaker, window, scores, lane.classifier.model)
            self.summary.add(window, opinions)
            self._gathering.heard(speaker, window)
            for fault, opinion in opinions.items():
                if change := self._alarms.update(fault, speaker, window, opinion):
                    changes.append(change)
        return changes

    def verdict(self) -> Verdict:
        if self._learning:
            progress = min(self._learning.running_s / self._settings.learn_seconds, 1.0)
            notes = [self._learning_problem] if self._learning_problem else []
            if (
                self._learning.fed_s > _PATIENCE_S
                and self._learning.running_s < self._learning.fed_s / 10
            ):
                notes.append("learning waits: only running that the extractors can use counts")
            return Verdict("learning", {}, {}, {}, {}, progress, notes)
        now = self._stretches.now or 0.0
        assessed = {}
        not_assessed = {
            fault: "there is not enough signal yet"
            for lane in self._lanes
            for fault in lane.classifier.labels
        }
        for fault, opinion in self._opinions.merged(now).items():
            if opinion.score is None:
                not_assessed[fault] = opinion.reason
            else:
                not_assessed.pop(fault, None)
                forecast = self._alarms.forecast(fault, now)
                assessed[fault] = Assessment(opinion.score, opinion.evidence, forecast)
        alarms = self._alarms.standing
        state = state_of(alarms, assessed)
        notes = [note for watcher in self._watchers for note in watcher.notes()]
        return Verdict(state, alarms, assessed, not_assessed, dict(self._estimates), None, notes)

    def acknowledge(self, fault: str) -> list[AlarmChange]:
        """Let a latched alarm clear: at once if the fault has gone, otherwise when it goes."""
        alarm = self._alarms.by_fault.get(fault)
        if not alarm or not alarm.level:
            return []
        alarm.acknowledged = True
        if alarm.witnesses:
            return []
        why = Evidence("acknowledged, and no longer seen")
        return [self._alarms.clear(fault, 1.0, why, self._stretches.now or 0.0)]

    def waveform(self) -> list[Block]:
        """The newest two seconds of samples, or a little more, to seven digits."""
        return self._waveform.blocks()

    def newest_time(self) -> float | None:
        """Of the last usable sample that has been worked on."""
        return self._stretches.now

    def images(self) -> list[Image]:
        return [image for watcher in self._watchers for image in watcher.images()]

    def save(self) -> bytes:
        """Alarms, trends and the lanes' evidence, for `restore` after a restart."""
        now = self._stretches.now
        age_s = now + self._alarms.age_offset_s if self._fed and now is not None else self._age_s
        lanes = {lane.name: w.save() for lane, w in zip(self._lanes, self._watchers, strict=False)}
        return encode_json(_Saved(STATE_FORMAT, age_s, self._alarms.by_fault, lanes))

    def restore(self, data: bytes) -> None:
        remedy = "restore the state directory from a copy"
        saved = decode_stored(data, _Saved, STATE_FORMAT, "the motor's stored state", remedy)
        self._alarms.by_fault, self._age_s, self._fed = saved.alarms, saved.age_s, False
        # A lane that was taken out of the config could never see its fault go.
        present = tuple(f"{lane.name}/" for lane in self._lanes)
        for alarm in saved.alarms.values():
            alarm.witnesses = {each for each in alarm.witnesses if each.startswith(present)}
        for lane, watcher in zip(self._lanes, self._watchers, strict=False):
            if lane.name in saved.lanes:
                watcher.restore(saved.lanes[lane.name])
