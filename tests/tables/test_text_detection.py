import uuid
from itertools import product

import numpy as np
import pytest

from ringwise.tables.text import is_free_text, words_of

RANDOM = np.random.default_rng(0)


def joined(*parts, between=" "):
    every = [between.join(words) for words in product(*(part.split() for part in parts))]
    return RANDOM.choice(every, 300).tolist()


def invented_names(count):
    syllables = RANDOM.choice(["ka", "lo", "mi", "ter", "va", "ush", "ne", "dor"], (count, 3))
    return " ".join("".join(each).title() for each in syllables)


FAULTS = "hot loud stuck wet bent loose cold dirty"
GIVEN, FAMILY = (
    "Anna James Priya Lars Zoë Omar Mei Tom Eva Ivan",
    "Smith Berg Okoye Diaz Roy Ng Fox",
)
TEXT = {
    "sentences": joined("The Our", "pump belt door fan", "is was", FAULTS, "again today"),
    "job titles": joined(
        "Senior Junior Lead Chief", "Data Sales Field Tax HR", "Clerk Agent Coach"
    ),
    "products": joined("Red Blue Grey Tan", "Wool Silk Jute Felt", "Hat Bag Rug Tie Cap"),
    "Russian": joined(
        "Наш Этот", "насос ремень мотор вал", "опять снова", "сломался течёт гудит шумит", "ночью"
    ),
    "Chinese": joined(
        "这个 那个", "水泵 皮带 电机 风扇", "今天 昨天", "一直", "漏水 很吵 太热 卡住", between=""
    ),
    "Thai": joined("ปั๊มน้ำ สายพาน ประตู พัดลม", "วันนี้ เมื่อวาน", "เสียงดัง ร้อนมาก รั่วอีกแล้ว ติดขัด", between=""),
    "notes that name people": joined("Called Met", GIVEN, "about over", "refund delay price"),
}
OTHER = {
    "uuids": [str(uuid.UUID(bytes=RANDOM.bytes(16))) for _ in range(300)],
    "numbered": [f"Order {number} of the north depot" for number in range(300)],
    "e-mail": [cell + "@example.com" for cell in joined(GIVEN, FAMILY, FAULTS, between=".")],
    "web addresses": ["https://example.com/" + c for c in joined(FAULTS, FAULTS, between="-")],
    "names": joined(GIVEN, FAMILY),
    "family name first": joined(FAMILY, "Mr. Mrs.", GIVEN, between=", "),
    "names of an unknown language": joined(invented_names(40), invented_names(40)),
    "Chinese names": joined("王 李 张 刘 陈 杨", "小 志 文 海", "明 华 强 丽 军", between=""),
    "a few long labels": joined("Sent", "to the", "north south east", "ward", "for more care"),
    "dates": [f"Monday {day} March 20{year}" for day in range(1, 29) for year in range(10, 20)],
    "single words": invented_names(300).split(),
    "nothing": [],
}


def detected(cells, name="x"):
    return is_free_text(sorted(set(cells)), len(cells), name)


@pytest.mark.parametrize("name", [*TEXT, *OTHER])
def test_text_is_told_from_other_strings(name):
    assert detected((TEXT | OTHER)[name]) == (name in TEXT)


def test_the_name_of_a_column_settles_doubtful_cases():
    assert not detected(TEXT["products"], "Customer name")
    assert detected(OTHER["names of an unknown language"], "product_name")


def test_phrases_that_each_fill_many_rows_are_categories():
    assert not detected(TEXT["job titles"] * 10)


def test_combining_marks_stay_within_their_words():
    assert words_of("हिन्दी में, Ｃafe\u0301") == ["हिन्दी", "में", "café"]  # noqa: RUF001
