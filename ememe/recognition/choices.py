"""Options as a command line or a query spells them. Nothing slow is imported, so that --help is instant."""


def parse_priors(text: str) -> dict[str, float]:
    """Read `neutral=0.8,anger=0.1`. A ValueError says what the text should be."""
    priors = {}
    for pair in text.split(","):
        name, _, share = pair.rpartition("=")
        try:
            priors[name.strip()] = float(share)
        except ValueError:
            raise ValueError("should be like neutral=0.8, or neutral=0.8,anger=0.1") from None
    return priors
