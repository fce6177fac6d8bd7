"""Recordings that introduce speakers beforehand, and the pipeline that each speaker then gets."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ememe.audio import AudioLike
from ememe.errors import EmemeError, say
from ememe.recognition.pipeline import Pipeline

Enrolment = AudioLike | Mapping[str, AudioLike]  # a recording of the only speaker, or one for each speaker's name


def recordings_by_speaker(enrolment: Enrolment | None) -> dict[str | None, AudioLike]:
    """Return an enrolment's recordings. That of the only speaker is under None."""
    if enrolment is None:
        return {}
    if isinstance(enrolment, Mapping) and "sampling_rate" not in enrolment:  # which a Hugging Face record has
        return dict(enrolment.items())
    return {None: enrolment}


@dataclass
class Pipelines:
    """Hands out a pipeline for each speaker, so that one's adaptation leaves the others alone."""

    plain: Pipeline
    enrolled: dict[str | None, Pipeline] = field(default_factory=dict)
    _names: set[str | None] = field(default_factory=set)  # of the speakers so far

    def to_enrol(self, name: str | None) -> Pipeline:
        """Return the pipeline that a speaker will start from."""
        pipeline = self.enrolled.setdefault(name, self.plain.for_new_speaker())
        if None in self.enrolled and len(self.enrolled) > 1:
            raise EmemeError("some enrolled recordings name their speaker and some do not; name all, as in ch0=FILE")
        return pipeline

    def for_speaker(self, name: str | None) -> Pipeline:
        is_new = name not in self._names
        self._names.add(name)
        if None in self.enrolled:
            if len(names := sorted(filter(None, self._names))) > 1:
                raise EmemeError(
                    f"the enrolled speech may be that of {' or '.join(names)}; name its speaker, as in {name}=FILE"
                )
            return self.enrolled[None].for_new_speaker()
        if self.enrolled and is_new and name not in self.enrolled:
            say(f"note: nothing is enrolled for {name or 'a speaker without a name'}")
        return self.enrolled.get(name, self.plain).for_new_speaker()
