"""The loop that tunes a network, with torch. Each step is seeded by its number, so a stopped run ends the same."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from ememe.audio.augmentation import EFFECTS
from ememe.errors import say
from ememe.files import replacing
from ememe.pretrained import device

HEAD_LEARNING_RATE = 5e-4
WARM_UP = 0.04  # the share of the steps in which the encoder's learning rate rises
AVERAGED = 0.15  # the share of the steps that the averaged weights remember
AVERAGE_EVERY = 10
SAVE_EVERY = 100


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to tune, and with which effects on the audio."""

    steps: int
    batch: int = 32  # crops
    learning_rate: float = 1e-4
    effects: Collection[str] = tuple(EFFECTS)
    seed: int = 0


class Network(nn.Module):
    encoder: nn.Module  # is pretrained, and is what tuning is for
    head: nn.Module  # is new, and only serves the loss


class Trainer[Data](ABC):
    """Tunes a network, and averages its encoder's weights. With a `checkpoint`, it goes on from where that stands."""

    def __init__(self, network: Network, schedule: Schedule, checkpoint: Path | None) -> None:
        self.network = network.to(device()).train()
        self.schedule = schedule
        self.checkpoint = checkpoint
        self.step = 0
        groups = [{"params": self.network.encoder.parameters()}, {"params": self.network.head.parameters()}]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.05, fused=True)
        self.average = {name: values.clone() for name, values in self.network.encoder.state_dict().items()}
        if checkpoint and checkpoint.exists():
            self._resume(checkpoint)

    @abstractmethod
    def loss(self, examples: Data, progress: float, random: np.random.Generator) -> torch.Tensor:
        """Draw a batch, and return its loss. `progress` is the share of the steps that are done after this one."""

    def run(self, examples: Data) -> None:
        """Train to the end of the schedule."""
        last_step = self.schedule.steps
        losses = []
        started = time.monotonic()
        while self.step < last_step:
            losses.append(self._train_step(examples))
            self.step += 1
            if self.step % AVERAGE_EVERY == 0 or self.step == last_step:
                self._update_average()
            if self.step % SAVE_EVERY == 0 or self.step == last_step:
                seconds = time.monotonic() - started
                say(f"step {self.step} of {last_step}: loss {np.mean(losses):.3f}, {seconds:.0f} s")
                losses.clear()
                self._save()

    def averaged_weights(self) -> dict[str, np.ndarray]:
        return {name: values.cpu().numpy() for name, values in self.average.items()}

    def _train_step(self, examples: Data) -> float:
        schedule = self.schedule
        random = np.random.default_rng([schedule.seed, self.step])
        torch.manual_seed(int(random.integers(2**31)))
        progress = (self.step + 1) / schedule.steps
        decay = 0.1 + 0.45 * (1 + math.cos(math.pi * progress))
        encoder_group, head_group = self.optimizer.param_groups
        encoder_group["lr"] = schedule.learning_rate * decay * min(progress / WARM_UP, 1)
        head_group["lr"] = HEAD_LEARNING_RATE * decay

        loss = self.loss(examples, progress, random)
        self.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
        self.optimizer.step()
        return loss.item()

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


def in_bfloat16() -> torch.autocast:
    """Compute in bfloat16 if the device itself can. Imitating it is slower than float32."""
    if device().type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = device().type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device().type, torch.bfloat16, enabled=is_native)
