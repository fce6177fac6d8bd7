"""Making a ready model of one encoder or two: a head on each, calibrated on the corpora that were left out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ememe.errors import say
from ememe.models import ridge
from ememe.models.arrays import log_softmax
from ememe.models.linear import Cautious, familiar_distance, trust
from ememe.recipe.ready.design import Design
from ememe.recipe.ready.distant import DISTANT
from ememe.recipe.ready.heads import CLASSES, Head, fit_head, one_hot, piece_weights
from ememe.recognition.classifier import Classifier

SHARPNESS = np.geomspace(0.5, 30, 120)  # candidates for the factor that turns outputs into log probabilities
# Where each emotion lies on Russell's circumplex, from -1 to 1. They are set by hand, and fitted to no ratings.
COORDINATES = {
    "arousal": dict(zip(CLASSES, (0.8, 0.2, 0.5, 0.6, -0.2, -0.6, 0.7))),
    "valence": dict(zip(CLASSES, (-0.7, -0.6, -0.6, 0.8, 0.0, -0.7, 0.3))),
}


@dataclass
class Pooled:
    """One encoder's features of every piece."""

    final: np.ndarray
    rehearsal: np.ndarray  # from the encoder as it stood before it heard the corpora that are left out


def fit_classifier(pieces: pd.DataFrame, encoders: list[Pooled], design: Design) -> Classifier:
    """Fit a classifier to the encoders' features side by side."""
    sharpness = _calibrate(pieces, [encoder.rehearsal for encoder in encoders], design)
    head, familiar = _fit_heads(pieces, [encoder.final for encoder in encoders], design)
    is_neutral = np.array(CLASSES) == "neutral"
    priors = np.where(is_neutral, design.neutral_prior, (1 - design.neutral_prior) / (len(CLASSES) - 1))
    lean = design.neutral_lean * (is_neutral - is_neutral.mean())  # centred, so the intercepts keep their sum
    state = {
        "classes_": np.array(CLASSES),
        "n_features_in_": np.array(len(head.coef)),
        "coef_": (head.coef * sharpness).astype(np.float32),
        "intercept_": head.intercept * sharpness - lean,
        "familiar_": np.array(familiar),
        "log_priors_": np.log(priors),
    }
    classifier = Classifier(Cautious().set_state(state), None, "train", regressor=_regressor(head))
    classifier.center = head.center
    classifier.scale = head.scale
    classifier.priors = priors
    return classifier


def _regressor(head: Head) -> ridge.Regressor:
    """Weigh the classes' coordinates by the head's outputs, which is the ridge regression on those coordinates.

    Probabilities as weights would flatten the differences inside a class, and depend on the priors.
    """
    places = np.array([[target[name] for target in COORDINATES.values()] for name in CLASSES], np.float32)
    ones = np.ones(len(COORDINATES))
    no_bumps = np.zeros((0, len(COORDINATES)))
    line = ridge.Head(np.arange(len(ones)), head.coef @ places, head.intercept @ places, no_bumps, no_bumps, ones)
    return ridge.Regressor([line], np.array(list(COORDINATES)), 0 * ones, ones, lowest=-ones, highest=ones)


def _fit_heads(pieces: pd.DataFrame, features: list[np.ndarray], design: Design) -> tuple[Head, float]:
    """Return the mean of a head on each encoder, and the distance up to which features are familiar.

    One head on all features would lean on the tuned encoder alone, which has learned these very pieces.
    """
    weights = piece_weights(pieces, design.weights | {DISTANT: design.distant_weight})
    heads = [fit_head(each, one_hot(pieces["label"]), weights, design.alpha) for each in features]
    head = Head(
        center=np.concatenate([each.center for each in heads]),
        scale=np.concatenate([each.scale for each in heads]),
        coef=np.vstack([each.coef for each in heads]) / len(heads),
        intercept=np.mean([each.intercept for each in heads], axis=0),
    )
    return head, familiar_distance(head.standardised(np.hstack(features)))


def _calibrate(pieces: pd.DataFrame, features: list[np.ndarray], design: Design) -> float:
    """Find the sharpness at which heads that never met the corpora left out are as sure of them as they are right."""
    is_left_out = pieces["corpus"].isin(design.left_out).to_numpy()
    head, familiar = _fit_heads(pieces[~is_left_out], [each[~is_left_out] for each in features], design)
    strangers = pieces[is_left_out]
    unheard = np.hstack([each[is_left_out] for each in features])
    outputs = head.outputs(unheard) * trust(head.standardised(unheard), familiar)[:, None]
    weights = piece_weights(strangers, dict.fromkeys(design.left_out, 1.0), balance=0)
    accuracy = np.average(outputs.argmax(1) == one_hot(strangers["label"]).argmax(1), weights=weights)
    confidences = [np.average(np.exp(log_softmax(outputs * each).max(1)), weights=weights) for each in SHARPNESS]
    sharpness = SHARPNESS[np.abs(np.array(confidences) - accuracy).argmin()]
    say(f"Left out {' and '.join(design.left_out)}: {100 * accuracy:.1f} % right, so the sharpness is {sharpness:.2f}")
    return sharpness
