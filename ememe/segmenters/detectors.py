"""The settings that say how speech is found and heard."""

from ememe.settings import Setting, Settings

SETTINGS = {
    "speech.detector": Setting("neural", choices=("neural", "energy")),
    "speech.level": Setting(True),
}
FORMAT_1_SETTINGS: Settings = {"speech.detector": "energy", "speech.level": False}  # what had no settings then


def is_neural(settings: Settings) -> bool:
    """Tell whether the neural detector cuts the units and takes their pauses out."""
    return settings["speech.detector"] == "neural"
