"""One recogniser from stored features. Stage 4 fits one for each fold, and stage 7 one on everything."""

from pathlib import Path
from typing import Any

import numpy as np

from ememe.annotation import UNLABELLED
from ememe.errors import EmemeError, say
from ememe.features import names
from ememe.files import write_text
from ememe.recipe.store import observations, stored_units, widths
from ememe.recognition.recognizer import Recognizer
from ememe.recognition.storage import save


def fit_task(task: dict[str, Any]) -> None:
    """Besides `Plan.task`, it has the `fold` to hold out or None, a `seed`, the `target` folder, perhaps a `card`."""
    settings, units = task["settings"], stored_units(task["units"])
    classes = set(units["label"]) - {UNLABELLED}
    units = units[units["fold"] != task["fold"]]
    units = units.assign(teaches=(units["label"] != UNLABELLED) & (units["conf"] >= settings["train.min_confidence"]))
    learned = set(units["label"][units["teaches"]])
    if len(learned) < 2:
        raise EmemeError(
            f"without fold {task['fold']}, the {task['unit']} units have only the classes {sorted(learned)};"
            " each class needs speakers in several folds, and units above train.min_confidence"
        )
    if missing := sorted(classes - learned):
        say(f"note: no training unit is {', '.join(missing)}, so its test units will count as errors")
    recognizer = Recognizer(task["unit"], task["feats"], task["model"], task["norm"], task["language"], settings)
    recognizer.card = task.get("card", {})
    if task["unit"] == "episode":
        from ememe.recognition.episodes import fit_with_decoder  # brings torch

        fit_with_decoder(recognizer, observations(task, units), units, task["seed"], _type_widths(task))
    else:
        units = units[units["teaches"]]
        labels = np.tile(units["label"].to_numpy(), 1 + len(task["copies"]))
        recognizer.fit(observations(task, units), labels, task["seed"], _type_widths(task))
    if hasattr(recognizer.model, "selected_"):
        columns = [name for part, width in widths(task).items() for name in names.columns(part, width)]
        columns += [*(f"bow.{stem}" for stem in recognizer.vocabulary), "bow.duration", "bow.start", "bow.end"]
        write_text(Path(task["target"], "selected.txt"), "".join(f"{columns[i]}\n" for i in recognizer.model.selected_))
    save(recognizer, Path(task["target"]), with_encoders=task["fold"] is None)


def _type_widths(task: dict[str, Any]) -> list[int]:
    emovoice = [len(names.columns(kind)) for kind in names.EMOVOICE_TYPES]
    return [each for part, width in widths(task).items() for each in (emovoice if part == "emovoice" else [width])]
