"""The feature sets by name."""

from ememe.settings import Setting


def feature_settings() -> dict[str, Setting]:
    return {
        "bow.stemmer": Setting("snowball", choices=("snowball", "lovins", "none")),
        "bow.min_count": Setting(2, (1, 1e6)),
        "bow.max_words": Setting(5000, (1, 1e6)),
        "bow.positions": Setting(False),
    }
