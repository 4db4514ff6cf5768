"""Text for terminals and pages: users' text made safe, and figures with their intervals."""

from typing import NamedTuple

#: Control codes, line separators, the marks that reverse the direction of text, and non-characters.
_UNSAFE = (
    *range(0x20),
    *range(0x7F, 0xA0),
    *range(0x2028, 0x202F),
    *range(0x2066, 0x206A),
    *range(0xD800, 0xE000),
    *range(0xFFFE, 0x10000),
)
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _UNSAFE}


def safe(value: object) -> str:
    r"""Spell a value on one line, with nothing in it that a terminal or a browser would act on.

    >>> print(safe("red\x1b[31m\n"))
    red\x1b[31m\n
    """
    return str(value).translate(_ESCAPES)


class Ranged(NamedTuple):
    """A formatted figure, and the formatted ends of its confidence interval if it has one."""

    value: str
    ends: str = ""

    def __str__(self) -> str:
        return f"{self.value} ({self.ends})" if self.ends else self.value
