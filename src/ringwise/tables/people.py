"""Recognising a column of personal names, which would otherwise pass for short texts."""

import re
from collections import Counter
from collections.abc import Sequence
from unicodedata import normalize

_MAX_WORDS = 5
#: The list below is far from complete, so a modest share of matches is strong evidence.
_MIN_SHARE, _MIN_SHARE_WITH_HEADER = 0.25, 0.05
_MAX_WORD_SHARE = 0.1
_THING_HEADER = re.compile(
    "product|item|title|job|occupation|description|subject|note|comment|text|summary|model"
)
_PERSON_HEADER = re.compile(
    "(first|last|full|given|family|sur|middle|nick)name"
    "|(customer|client|patient|employee|contact|author|owner|passenger|person|member|user|agent"
    "|applicant|claimant|student|driver|player|manager|holder|assignee|reporter)s?(name)?$"
    "|姓名|氏名|фио"
)
#: "Name" in several languages. Products and places have names too, so this is only a hint.
_NAME_HEADER = re.compile("name|nom|naam|navn|namn|nimi|nazwisko|имя")
#: Common given names, family names and forms of address, without accents. Names that are also
#: everyday words in English, such as Brown, Baker and Mark, are left out.
_NAMES = """
mr mrs ms miss mme mlle herr frau sra sig dott
aaron adam adrian ahmed ahmad aisha alan albert alberto alejandro alessandro alex alexander
alexandra ali alice amanda amit amy ana anders andre andrea andreas andrew angela anil anita ann
anna anne anthony antonio arjun arthur ashley ayse barbara ben benjamin betty brandon brenda brian
bruno carl carla carlos carmen carol caroline catherine charles charlotte chloe chris christian
christina christine christopher claire claudia cynthia daniel daniela david deborah dennis diana
diego donald donna dorothy douglas eduardo edward elena elizabeth emily emma eric erik eva fatima
fatma felix fernando francesca francesco francisco francois gabriel gary george giovanni giulia
giuseppe gregory hannah hans hassan heather helen henry hugo ian ibrahim igor ingrid irina isabel
isabella ivan jacob jacques james jan jane janet jason javier jean jeffrey jennifer jeremy jessica
jim joan joao joe johan john jonathan jorge jose joseph joshua juan julia julie justin karen karin
karl katarzyna katherine kathleen keith kelly kenneth kevin kimberly klaus krzysztof kyle larry lars
laura lauren lena leo liam linda lisa louis luca lucas lucia luis lukas manuel marco marek margaret
maria marie mario marta martha martin mary matthew megan mehmet melissa mia michael michel michelle
miguel mike mohamed mohammed monica monika muhammad mustafa nancy natalia nathan nicholas nicolas
nicole nina noah olga olivia omar oscar pablo pamela paolo patricia patrick paul paula pedro peter
philip philippe pierre piotr priya rachel rafael rahul raj ravi raymond rebecca ricardo richard
robert roberto roger ronald ruth ryan samantha samuel sandra sanjay sara sarah scott sean sergio
sharon silvia simon sofia sophia sophie stefan stephanie stephen steve steven susan sven teresa
thomas timothy tom tomasz tyler victor vincent walter william wolfgang yuki yusuf
adams allen anderson andersson bianchi campbell chen clark costa davies davis demir dubois
edwards evans fernandez ferreira fischer garcia gomez gonzalez gupta hansen harris hernandez
hoffmann huang jackson jansen jensen johansson johnson jones kaya khan kim kowalski kumar larsen
lee lewis li lin liu lopez martinez meyer miller mitchell moore muller murphy nelson nguyen nielsen
nowak okafor oliveira patel pereira perez pham ramirez roberts robinson rodriguez rossi sanchez
santos sato schmidt schneider sharma silva singh smith souza suzuki tanaka taylor thompson torres
tran wagner wang weber williams wilson wright wu yang yilmaz zhang zhao
"""
_CHINESE_NAME = re.compile("[\u4e00-\u9fff]{2,3}")
_KNOWN = frozenset(_NAMES.split())


def are_personal_names(cells: Sequence[str], header: str = "") -> bool:
    """Tell whether cells are people's names, from their words and from the column's name.

    >>> are_personal_names(["Smith, Mr. Owen", "Zoë Müller"]), are_personal_names(["Head Chef"])
    (True, False)
    """
    split, header = [_plain_words(cell) for cell in cells], "".join(_plain_words(header))
    is_short = sum(len(words) <= _MAX_WORDS for words in split) >= 0.8 * len(cells)
    if not is_short or _THING_HEADER.search(header):
        return False
    if _PERSON_HEADER.search(header):
        return True
    if sum(map(_is_in_sentence_case, cells)) > len(cells) / 2:
        return False
    n_known = sum(not _KNOWN.isdisjoint(words) for words in split)
    share = _MIN_SHARE_WITH_HEADER if _NAME_HEADER.match(header) else _MIN_SHARE
    return n_known >= share * len(cells) or _have_the_form_of_names(cells)


def _have_the_form_of_names(cells: Sequence[str]) -> bool:
    """In any language, most names have two or three words, and no word is in many of them."""
    if sum(bool(_CHINESE_NAME.fullmatch(cell)) for cell in cells) >= 0.8 * len(cells):
        return True
    split = [[word for word in cell.split() if word[-1] != "."] for cell in cells]  # no "Dr."
    n_regular = sum(len(w) in (2, 3) and not any(map(str.islower, w)) for w in split)
    counts = Counter(word for words in split for word in words)
    return n_regular >= 0.8 * len(cells) and max(counts.values()) <= _MAX_WORD_SHARE * len(cells)


def _is_in_sentence_case(cell: str) -> bool:
    return not cell.islower() and sum(map(str.islower, cell.split())) >= 2


def _plain_words(text: str) -> list[str]:
    unaccented = re.sub("[\u0300-\u036f]", "", normalize("NFKD", text.lower()))
    return re.findall(r"[^\W\d_]+", unaccented)
