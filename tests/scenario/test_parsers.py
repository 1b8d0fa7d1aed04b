"""Texts that fuzzing found fault with, and those that it starts from."""

import fuzz_parsers as fuzz
import pytest

FOUND = [
    # Messages that repeated the whole text, line breaks and all.
    (fuzz.expressions, "l" * 400 + "(7)"),
    (fuzz.expressions, "('a' == '" + "b" * 400 + "') + 'b" + "\x04" * 200 + "'"),
    (fuzz.durations, "8 " + "\n" * 120 + "w\nmkn8"),
    (fuzz.targets, "n" * 400 + " < 1 h"),
    (fuzz.targets, "n." * 200 + " < 1%"),
]
STARTS = [(check, text) for check, texts in fuzz.PARSERS.items() for text in texts]


@pytest.mark.parametrize(("check", "text"), FOUND + STARTS, ids=range(len(FOUND + STARTS)))
def test_a_sound_value_or_a_short_refusal(check, text):
    fuzz.try_text(check, text)
