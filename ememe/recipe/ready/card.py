"""What a ready model's card says before it is measured."""

from ememe.audio import RATE
from ememe.corpora.collection import SOURCES
from ememe.evaluation.export import CAUTION, Card
from ememe.features.encoders.encoder import Encoder
from ememe.recipe.ready.design import Design
from ememe.recipe.ready.heads import CLASSES
from ememe.recipe.ready.speech import Speech

NOT_FOR = (
    "Do not use it to decide anything about a person: not in hiring, at work, in school, in policing, at borders, for"
    " insurance or for a diagnosis. It detects no lies and no illness. Some of these uses are against the law, as under"
    " Article 5 of the EU's AI Act. Do not run it on people who have not agreed to that."
)
DATA = (
    "It learned from adults who acted, and from LibriSpeech's readers, whose speech is taken to be neutral. It has"
    " heard no child and no spontaneous emotion. IndoWaveSentiment's disappointment counts as sadness."
)
VALUES = (
    "Its arousal and valence are derived from the classes: each has a fixed place from -1 to 1, and a regression"
    " learned those places. It learned from no ratings."
)


def ready_card(name: str, speech: Speech, design: Design, encoders: list[Encoder]) -> Card:
    """Describe a model that holds or learned from `encoders`."""
    hours = len(speech.samples) / RATE / 3600
    licences = {SOURCES[corpus].title: SOURCES[corpus].licence for corpus in design.corpora}
    for encoder in encoders:
        licences |= encoder.licences()
    probabilities = (
        f"Its probabilities assume that {design.neutral_prior:.0%} of speech is neutral; `--priors` changes that. They"
        f" are calibrated on {' and '.join(design.left_out)}, by the network as it stood before it heard those, and"
        " they fade to the priors for audio that is unlike all that it learned from."
    )
    return Card(
        experiment=name,
        chosen="",
        data=f"{', '.join(design.corpora)}: {speech.pieces['file'].nunique()} clips, {hours:.1f} h without pauses",
        licences=licences,
        started_from="",
        protocol="",
        classes=CLASSES,
        scores=[],
        dimensions=[],
        confidence={},
        notes=[CAUTION, NOT_FOR, DATA, probabilities, VALUES],
    )
