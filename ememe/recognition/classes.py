"""Classes by their names: which are one emotion in two models, which are neutral and anger, and the user's priors."""

import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np

from ememe.errors import EmemeError, unknown

# Each line is one emotion, the best name first: English, its abbreviation, other languages, and near words.
_SAME = (
    "anger angry ang mad wut wütend ärger colère ira enojo enfado rabbia raiva boos vrede ilska złość гнев злость"
    " θυμός öfke marah غضب 愤怒 生气 怒り 분노 upset annoyed frustrated",
    "boredom bored bor langeweile ennui aburrimiento noia tédio verveling kedsomhed nuda скука 无聊 退屈",
    "disgust disgusted dis ekel dégoût asco disgusto nojo walging afsky wstręt отвращение αηδία jijik 厌恶 嫌悪 혐오",
    "fear fearful afraid scared fea angst furcht peur miedo paura medo frygt rädsla strach страх φόβος korku takut"
    " خوف 恐惧 害怕 恐れ 공포",
    "joy joyful happy happiness hap freude glück joie alegría felicidad feliz gioia felicità felicidade blij glæde"
    " glädje radość радость счастье χαρά mutlu senang فرح 高兴 开心 快乐 喜び 기쁨",
    "neutral neutrality neu neutre neutro neutrale neutraal neutralny нейтральный ουδέτερο nötr netral محايد 中性 中立"
    " 중립 calm ok normal",
    "sadness sad trauer traurig tristesse triste tristeza tristezza verdriet sorg smutek грусть печаль λύπη üzgün sedih"
    " حزن 悲伤 伤心 悲しみ 슬픔",
    "surprise surprised sur überraschung sorpresa surpresa verrassing overraskelse zaskoczenie удивление έκπληξη"
    " terkejut 惊讶 驚き 놀람",
)

NEUTRAL_NAMES = ("neutral", "N", "IDL")  # N and IDL are Aibo's
ANGER_NAMES = ("anger", "W", "A", "negative", "NEG")  # the best first: beside EmoDB's W, A is fear and not Aibo's anger
SLACK = 0.01  # by which rounded shares may miss 1


def class_mapping(classes: list[str], others: list[str]) -> dict[str, str]:
    """Give each class the one of `others` that has its name, or else a name for the same emotion, if there is one."""
    emotion_of = {_plain(name): number for number, line in enumerate(_SAME) for name in line.split()}
    by_name = {_plain(other): other for other in others}
    by_emotion = {emotion: by_name[name] for name, emotion in reversed(emotion_of.items()) if name in by_name}
    found = {name: by_name.get(_plain(name)) or by_emotion.get(emotion_of.get(_plain(name), -1)) for name in classes}
    return {name: other for name, other in found.items() if other}


def _plain(name: str) -> str:
    """Drop a name's case and accents."""
    return "".join(sign for sign in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(sign))


def prior_bias(given: Mapping[str, float], classes: list[str], assumed: np.ndarray) -> np.ndarray:
    """Return what to add to each class's log probability. Classes that are not named share what is left of 1."""
    for name in given:
        if name not in classes:
            raise unknown("class", name, classes)
    is_open = np.array([name not in given for name in classes])
    rest = 1 - sum(given.values())
    are_shares = all(0 <= share <= 1 for share in given.values())
    if not are_shares or rest < -SLACK or (rest > SLACK and not is_open.any()):
        raise EmemeError(f"priors are shares that add up to 1, such as neutral=0.8; got {dict(given)}")
    priors = np.array([given.get(name, 0.0) for name in classes], float)
    priors[is_open] = max(rest, 0) * assumed[is_open] / max(assumed[is_open].sum(), 1e-12)
    return np.log(np.maximum(priors, 1e-300) / assumed)


def neutral_class(classes: Iterable[str]) -> str | None:
    """Return the class that stands for no emotion, if there is one."""
    return _first_of(NEUTRAL_NAMES, classes)


def anger_class(classes: list[str]) -> str | None:
    """Return the class that angry speech belongs to, if there is one."""
    return _first_of(ANGER_NAMES, classes)


def _first_of(names: Iterable[str], classes: Iterable[str]) -> str | None:
    return next(iter(class_mapping(list(names), list(classes)).values()), None)
