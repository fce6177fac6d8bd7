"""The model that tunes its encoder. It is itself only the linear head; `recipe.finetuning` does the rest."""

import numpy as np

from ememe.models.arrays import inner_folds
from ememe.models.linear import Linear


class FineTuned(Linear):
    """`Linear` on the pooled layers of a Whisper that was first tuned on the training units.

    The tuned Whisper is `student`, or else the experiment's own encoder. With a `teacher_share`, that much of each
    target is what `Linear` says of the experiment's frozen features.
    """

    tunes_encoder = True
    learns_numbers = False
    learns_shares = False
    tunable = {
        "steps": (1, 1e8),
        "batch": (2, 4096),
        "learning_rate": (1e-7, 0.1),
        "student": None,
        "teacher_share": (0, 1),
    }

    def __init__(
        self,
        steps: int = 500,
        batch: int = 32,
        learning_rate: float = 1e-4,
        student: str = "",
        teacher_share: float = 0.0,
        alpha: float = 0.0,
        balanced: bool = True,
        random_state: int = 0,
    ) -> None:
        super().__init__(alpha, balanced)
        self.steps = steps
        self.batch = batch
        self.learning_rate = learning_rate
        self.student = student
        self.teacher_share = teacher_share
        self.random_state = random_state

    def is_held_out(self, groups: np.ndarray) -> np.ndarray:
        """Tell which examples take no part in tuning. The encoder is too sure of the others to calibrate on them."""
        return inner_folds(groups) == 0

    def _calibration_rows(self, groups: np.ndarray) -> np.ndarray:
        return np.flatnonzero(self.is_held_out(groups))
