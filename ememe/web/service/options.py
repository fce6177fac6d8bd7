"""The options that a query may hold. None may name a file or a model on the server."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, FiniteFloat, WithJsonSchema, model_validator

from ememe.errors import EmemeError, unknown
from ememe.segmenters.speakers import AUTO, Choice, checked_choice
from ememe.segmenters.units.registry import unit_named
from ememe.settings import parse_priors
from ememe.web.limits import MAX_LIVE_UNIT_SECONDS, MIN_PROVISIONAL_SECONDS, MIN_UNIT_SECONDS


def _long_enough(unit: str) -> str:
    length = unit_named(unit).length
    if length is not None and length < MIN_UNIT_SECONDS:
        raise ValueError(f"is shorter than this server's limit of {MIN_UNIT_SECONDS} s")
    return unit


def _short_enough(unit: str) -> str:
    length = unit_named(unit).length
    if length is not None and length > MAX_LIVE_UNIT_SECONDS:
        raise ValueError(f"is longer than this server's limit for streams of {MAX_LIVE_UNIT_SECONDS} s")
    return unit


def _seldom_enough(seconds: float) -> float:
    if seconds < MIN_PROVISIONAL_SECONDS:
        raise ValueError(f"is below this server's limit of {MIN_PROVISIONAL_SECONDS} s")
    return seconds


AS_TEXT = WithJsonSchema({"type": "string"})
Unit = Annotated[str, AfterValidator(_long_enough)]
LiveUnit = Annotated[Unit, AfterValidator(_short_enough)]
Channels = Annotated[Choice, BeforeValidator(checked_choice), AS_TEXT]
Priors = Annotated[dict[str, float], BeforeValidator(parse_priors), AS_TEXT]
Interval = Annotated[FiniteFloat, AfterValidator(_seldom_enough)]
Switch = Annotated[bool, BeforeValidator(lambda text: True if text == "" else text)]  # `?adapt` alone turns it on


class Options(BaseModel):
    """What uploads and streams share."""

    channels: Channels = Field(AUTO, description="auto, each, mix, or a channel's number from 0.")
    priors: Priors | None = Field(None, description="How common classes are, such as neutral=0.8,anger=0.1.")
    min_score: FiniteFloat = Field(0.0, description="Give no label where the best probability is lower.")
    adapt: Switch = Field(False, description="Adapt to each speaker as speech is heard.")

    @model_validator(mode="before")
    @classmethod
    def _check_names(cls, query: dict[str, Any]) -> dict[str, Any]:
        """Names may be spelled as the command's, such as min-score. The token is the guard's."""
        values = {}
        for typed, text in query.items():
            name = typed.replace("-", "_")
            if name not in cls.model_fields and name != "token":
                raise unknown("option", typed, cls.model_fields)
            values[name] = text
        for name, field in cls.model_fields.items():
            if field.is_required() and name not in values:
                raise EmemeError(f"the query needs {name}. {field.description}")
        return values


class UploadOptions(Options):
    unit: Unit | None = Field(None, description="Such as episode, vad, fixed2 or utterance. Default: the model's.")
    text: str | None = Field(None, description="The transcript, for units and models that use words.")
    language: str | None = Field(None, description="Of speech that is transcribed, such as english.")
    name: str | None = Field(None, description="Comes back as `file`. Audio without a header needs its suffix.")
    timeline: Switch = Field(False, description="Also answer with the waveform and the MP3 that the page uses.")


class StreamOptions(Options):
    """Each is an argument of `Recognizer.stream`."""

    rate: FiniteFloat = Field(description="The sample rate, in Hz.")
    unit: LiveUnit | None = Field(None, description="vad, or a fixed length such as fixed2.")
    provisional: Interval | None = Field(None, description="Also label the open unit, every so many seconds.")
