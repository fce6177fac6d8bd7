"""Lovins's English stemmer (1968), from the paper's tables of endings, conditions and respellings.

Where printings differ it follows Weka, which Batliner et al. used: -end is always respelled, and -ent never.
"""

import re

# How the remaining stem must end, and the endings that may go if it does. Every stem keeps two letters.
_CONDITIONS = {
    "": """arizability antialness arisations arizations entialness antaneous antiality arisation arization ativeness
        entations entiality entialize entiation ionalness istically itousness izability izational ableness
        arizable entation entially eousness ibleness icalness ionalism ionality ionalize iousness izations lessness
        ability aically alities aristic arizing ateness atingly atively ativism encible entally entials entiate entness
        fulness ibility icalism icalist icality icalize icianry ination ingness ionally isation ishness istical iteness
        iveness ivistic ivities izement oidally ousness aceous alness ancial ancies ariser arized arizer atable atives
        efully encies encing ential entist eously ialist iality ialize ically icance icians icists ifully ionals
        ioning ionist iously istics lessly nesses oidism acies acity aical alist ality alize arial aries arily arize
        aroid ately ative ators atory ehood eless elily ement enced ences ental ently fully ially icant ician icide
        icism icist icity iedly ihood inate iness ional ioned ished istic ities itous ively ivity oidal oides otide
        ously able ably aric ates ator eful eity ence ency eous hood ials ians ible ibly ical iers iful ious ists less
        lily ness ogen ward wise yish acy aic ata ate ese ful ial ian ics ied ier ily ist ity ium ive oid ous ae ia
        ic is 's s' a e i o""",
    "...": """alistically izationally ationally alistic ational acious ancing ations aging alism anced ances arity ation
        ingly ages ally ance ancy ants atic ions isms ying age ant ism as ly y""",
    "....": "allically enting antic ented ent ish",
    ".....": "ionate",
    "[^e]": "eableness ariness elihood izable ature eness ening edly ened enly ely ene ery ed es",
    "..[^e]": "ization izers izing ized izer ary ize en",
    "..f": "ication action",
    "t|ll": "itic",
    "[^oe]": "idine ating ated",
    "[^ae]": "inism",
    "..[li]|u.e": "arly",
    "[^uxs]|os": "ides ide",
    "[^acem]": "ines ine",
    "[^s]..|....": "ings ing",
    "[li]": "ars",
    "..[^ln]": "ion",
    "[nr]": "one yl",
    "dr|[^t]t": "on",
    "s|[^o]t": "or",
    "[lmnr]": "um",
    "c": "us",
    "[^c]": "ies",
    "[^su]": "s",
    "[li]|u.e": "ar",
    "in": "early ealy eal ear",
    "[^f]": "eature",
    "[dflt]|ph|th|er|or|es": "ite",
    "...(?<!met)(?<!ryst)": "allic als al",
    "l": "inity",
}
_ENDINGS = {ending: re.compile(f"({stem})$") for stem, endings in _CONDITIONS.items() for ending in endings.split()}
_RESPELLINGS = [
    (re.compile(f"{rule.partition('>')[0]}$"), rule.partition(">")[2])
    for rule in """iev>ief uct>uc umpt>um rpt>rb urs>ur istr>ister metr>meter olv>olut (?<![aoi])ul>l bex>bic dex>dic
        pex>pic tex>tic ax>ac ex>ec ix>ic lux>luc uad>uas vad>vas cid>cis lid>lis erid>eris pand>pans end>ens
        ond>ons lud>lus rud>rus (?<![pt])her>hes mit>mis ert>ers (?<!n)et>es yt>ys yz>ys""".split()  # noqa: SIM905
]


def stem(word: str) -> str:
    if len(word) <= 2:
        return word
    for cut in range(max(2, len(word) - 11), len(word)):
        if word[cut:] in _ENDINGS and _ENDINGS[word[cut:]].search(word[:cut]):
            word = word[:cut]
            break
    word = re.sub(r"([bdglmnprst])\1$", r"\1", word)
    return next((pattern.sub(new, word) for pattern, new in _RESPELLINGS if pattern.search(word)), word)


def iterated_stem(word: str) -> str:
    """Stem until nothing changes."""
    while (shorter := stem(word)) != word:
        word = shorter
    return word
