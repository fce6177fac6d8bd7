"""The training loop. Each step is seeded by its number, so a run that was stopped goes on to the same weights."""

import math
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from ememe.augmentation import EFFECTS
from ememe.errors import say
from ememe.files import replacing
from ememe.pretrained.device import device, on_device
from ememe.pretrained.spec import describe, verified_folder
from ememe.pretrained.whisper_weights import WhisperWeights
from ememe.tuning.batches import Batch, Examples, draw_batch
from ememe.tuning.folders import write_whisper
from ememe.tuning.network import TunableWhisper

HEAD_LEARNING_RATE = 5e-4
WARM_UP = 0.04  # the share of the steps in which the encoder's learning rate rises
THINNED = 0.85  # the share of the steps that see only half of each crop's frames, which nearly halves their work
AVERAGED = 0.15  # the share of the steps that the averaged weights remember
AVERAGE_EVERY = 10
SAVE_EVERY = 100


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int = 32  # crops of about 2 s
    learning_rate: float = 1e-4
    effects: Collection[str] = tuple(EFFECTS)
    seed: int = 0


class Tuner:
    """Tunes the first `depth` layers of a Whisper. With a `checkpoint`, it goes on from where that file stands."""

    def __init__(
        self, source: str, depth: int | None, classes: int, schedule: Schedule, checkpoint: Path | None = None
    ) -> None:
        spec = describe(source, depth, "float32")
        weights = WhisperWeights(verified_folder(source, spec), spec)
        self.network = TunableWhisper(weights, spec.config, spec.depth, classes).to(device()).train()
        self.schedule = schedule
        self.checkpoint = checkpoint
        self.step = 0
        self.mean_loss = math.nan  # of the steps that were last reported
        groups = [{"params": self.network.encoder.parameters()}, {"params": self.network.head.parameters()}]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.05, fused=True)
        self.average = {name: values.clone() for name, values in self.network.encoder.state_dict().items()}
        if checkpoint and checkpoint.exists():
            self._resume(checkpoint)

    def run(self, examples: Examples, until: int | None = None) -> None:
        """Train to the end of the schedule, or `until` an earlier step."""
        last_step = self.schedule.steps if until is None else until
        losses = []
        started = time.monotonic()
        while self.step < last_step:
            losses.append(self._train_step(examples))
            self.step += 1
            if self.step % AVERAGE_EVERY == 0 or self.step == self.schedule.steps:
                self._update_average()
            if self.step % SAVE_EVERY == 0 or self.step == last_step:
                seconds = time.monotonic() - started
                self.mean_loss = float(np.mean(losses))
                say(f"step {self.step} of {self.schedule.steps}: loss {self.mean_loss:.3f}, {seconds:.0f} s")
                losses.clear()
                self._save()

    def write_encoder(self, folder: Path) -> None:
        """Write the averaged weights as a model's folder."""
        weights = {name: values.cpu().numpy() for name, values in self.average.items()}
        write_whisper(folder, self.network.config, weights)

    def _train_step(self, examples: Examples) -> float:
        schedule = self.schedule
        random = np.random.default_rng([schedule.seed, self.step])
        torch.manual_seed(int(random.integers(2**31)))
        progress = (self.step + 1) / schedule.steps
        decay = 0.1 + 0.45 * (1 + math.cos(math.pi * progress))
        encoder_group, head_group = self.optimizer.param_groups
        encoder_group["lr"] = schedule.learning_rate * decay * min(progress / WARM_UP, 1)
        head_group["lr"] = HEAD_LEARNING_RATE * decay

        batch = draw_batch(examples, schedule.batch, schedule.effects, random)
        loss = self._loss(batch, progress < THINNED, random)
        self.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
        self.optimizer.step()
        return loss.item()

    def _loss(self, batch: Batch, is_thinned: bool, random: np.random.Generator) -> torch.Tensor:
        """Return the cross-entropy of the batch's parts, each weighed by its length."""
        steps = batch.parts.shape[2]
        kept = np.arange(steps)
        if is_thinned:
            kept = kept[::2] + random.integers(2, size=steps // 2)
        spare_positions = max(self.network.config["max_source_positions"] - steps, 0)
        first_position = int(random.integers(spare_positions + 1)) if random.random() < 0.5 else 0

        log_mel = self.network.log_mel(on_device(batch.samples))
        with torch.autocast(device().type, torch.bfloat16, enabled=_has_bfloat16()):
            states = self.network.states(log_mel, torch.from_numpy(kept).to(device()), first_position)
        parts = on_device(batch.parts[:, :, kept])
        lengths = parts.sum(2)
        targets = on_device(batch.targets)[lengths > 0]
        losses = torch.nn.functional.cross_entropy(self.network.scores(states, parts), targets, reduction="none")
        return losses @ lengths[lengths > 0] / lengths.sum()

    def _update_average(self) -> None:
        share = min(AVERAGE_EVERY / (AVERAGED * self.step), 1)
        for name, values in self.network.encoder.state_dict().items():
            self.average[name].lerp_(values, share)

    def _save(self) -> None:
        if self.checkpoint is None:
            return
        state = {"network": self.network.state_dict(), "optimizer": self.optimizer.state_dict()}
        with replacing(self.checkpoint) as temporary:
            torch.save(state | {"average": self.average, "step": self.step}, temporary)

    def _resume(self, checkpoint: Path) -> None:
        state = torch.load(checkpoint, map_location=device(), weights_only=True)
        self.network.load_state_dict(state["network"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.average = state["average"]
        self.step = state["step"]


def _has_bfloat16() -> bool:
    """Tell whether the device computes in bfloat16 itself. Imitating it is slower than float32."""
    if device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device().type == "cpu" and torch.cpu._is_avx512_bf16_supported()
