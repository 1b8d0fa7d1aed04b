"""Expressions against hand arithmetic and Python's own evaluation, and what they refuse."""

import math
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support import share

from outreach_abm.core.arrays import Categories
from outreach_abm.core.draws import Draws
from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario.evaluation import Frame, compile_expression
from outreach_abm.scenario.expressions import parse_expression

NAN = math.nan
PLACE = Place("clinic.yaml", 7, "answer")
COLUMNS = {
    "x": np.array([-2.5, 0, 1, 4]),
    "y": np.array([3, 0.5, 1, -2]),
    "gap": np.array([NAN, 0, 2, NAN]),
    "flag": np.array([True, False, True, False]),
    "language": Categories(np.array([0, 1, 2, 0]), ("en", "ES", "")),
}
FRAME = Frame(np.arange(4))


def bind(text):
    expression = parse_expression(text, PLACE, {"team": 3})
    return compile_expression(expression, lambda name: lambda _: COLUMNS[name.name], Draws(1, 0))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * team", 7),
        ("-2 ** 2", -4),
        ("2 ** 3 ** 2", 512),
        ("2 ** -1", 0.5),
        ("x // 2", [-2, 0, 0, 2]),
        ("x % 2", [1.5, 0, 1, 0]),
        ("flag + flag", [2, 0, 2, 0]),
        ("-flag", [-1, 0, -1, 0]),
        ("0 <= x < 4", [0, 1, 1, 0]),
        ("x in (0, team + 1)", [0, 1, 0, 1]),
        ("x not in [1]", [1, 1, 0, 1]),
        ("x or y", [-2.5, 0.5, 1, 4]),
        ("x and y", [3, 0, 1, -2]),
        ("not x or flag and TRUE", [1, 1, 1, 0]),
        ("1 / x if x else 9", [-0.4, 9, 1, 0.25]),
        ("clip(x, -1, 2)", [-1, 0, 1, 2]),
        ("min(x, y, 0.75)", [-2.5, 0, 0.75, -2]),
        ("round(x)", [-2, 0, 1, 4]),
        ("round(1234.567, 2) + round(1250.5, -2)", 2534.57),
        ("logit(0.75)", math.log(3)),
        ("expit(log(4))", 0.8),
        ("exp(1) * cos(0)", math.e),
        ("missing(gap)", [1, 0, 0, 1]),
        ("gap >= 0", [0, 1, 1, 0]),
        ("gap != 0", [1, 0, 1, 1]),
        ("gap or 5", [5, 5, 2, 5]),
        ("max(gap, 1)", [NAN, 1, 2, NAN]),
        ("language == 'es'", [0, 1, 0, 0]),
        ("language in ('EN', 'es')", [1, 1, 0, 1]),
        ("missing(language)", [0, 0, 1, 0]),
        ("('es' if x > 0 else 'en') == language", [1, 0, 0, 0]),
        ("flag == 'yes'", [1, 0, 1, 0]),
    ],
)
def test_hand_cases(text, expected):
    assert bind(text).numbers(FRAME) == approx(np.broadcast_to(expected, 4), nan_ok=True)


def combine(parts):
    def form(*templates):
        return st.builds(str.format, st.sampled_from(templates), parts, parts, parts)

    # Without parentheses around the parts, precedence is compared too.
    signs = ("+", "-", "*", "/", "//", "%", "<", "<=", "==", "!=", ">", ">=", "and", "or")
    return (
        form(*(f"{{}} {sign} {{}}" for sign in signs))
        | form("({})", "-{}", "(not {})", "({} if {} else {})", "({} < {} <= {})")
        | form("({} in ({}, {}))", "({} not in [{}, {}])", "abs({})", "round({})")
        | form("min({}, {})", "max({}, {}, {})", "clip({}, {}, {})")
    )


ATOMS = st.sampled_from(["x", "y", "flag", "team", "0.0", "2.0", "0.1", "7.5", "True", "False"])
IN_PYTHON = {"team": 3.0, "clip": lambda value, low, high: min(max(value, low), high)}


@settings(max_examples=400)
@given(st.recursive(ATOMS, combine, max_leaves=12))
def test_values_are_those_that_python_gives(text):
    try:
        ours = bind(text).numbers(FRAME)
    except InputError as error:
        # Only a constant that divides by zero is refused, or `in` as a link of a chain.
        assert "finite number" in str(error) or " in " in text
        return
    for row in FRAME.rows:
        names = {name: COLUMNS[name][row].item() for name in ("x", "y", "flag")}
        # Where Python stops, a column holds an infinity or NaN.
        with suppress(ZeroDivisionError):
            assert ours[row] == eval(text, IN_PYTHON | names)


@settings(max_examples=200)
@given(st.text("xy01.e_'\"()[],:+-*/<=! \\\n\0é", max_size=12) | st.text(max_size=8))
def test_any_text_parses_or_is_an_input_error(text):
    try:
        parse_expression(text, PLACE, {})
    except InputError as error:
        assert "clinic.yaml" in str(error)


def test_draws_have_their_distributions_and_are_independent():
    count = 20_000
    frame = Frame(np.arange(count))
    for text, chance in (
        ("bernoulli(0.3)", 0.3),
        ("bernoulli(0.5) and bernoulli(0.5)", 0.25),
        ("uniform() < uniform()", 0.5),
        ("0.2 < uniform() < 0.6", 0.4),  # Two draws would give 0.48.
        ("normal(10, 2) > 12", 0.158655),
    ):
        assert bind(text).holds(frame).mean() == share(chance, count)


def test_a_draw_must_be_valid_only_where_its_branch_is_taken():
    assert bind("bernoulli(x) if 0 <= x <= 1 else 7").numbers(FRAME).tolist() == [7, 0, 1, 7]
    assert bind("x == 1 and bernoulli(x)").numbers(FRAME).tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os')",
        "eval('1')",
        "x.real",
        "().__class__",
        "x[0]",
        "(lambda: 1)()",
        "[x for x in (1, 2)]",
        "(x := 1)",
        "f'{x}'",
        "max(*x)",
        "round(x, ndigits=1)",
        "x is None",
        "x & y",
        "~x",
        "x << 1",
        "1j",
    ],
)
def test_code_is_refused(text):
    with pytest.raises(InputError, match="runs no code"):
        parse_expression(text, PLACE, {})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x = 1", "compare with =="),
        ("25%", "fraction"),
        ("x ^ 2", "x ** 2"),
        ("expt(x)", "did you mean"),
        ("clip(x, 1)", "clip(x, low, high)"),
        ("x in y", "needs a list"),
        ("adherence(0.5)", "whole number"),
        ("received(text)", "in quotes"),
        ("1 / 0", "finite"),
        ("9 ** 9 ** 9", "finite"),
        pytest.param("-" * 200 + "x", "deep", id="deep"),
        pytest.param("x+" * 10_001 + "x", "characters", id="long"),
        ("language * 2", "used as a number"),
        ("language == 1", "in quotes"),
        ("'a' if flag else 1", "quote both"),
        ("bernoulli(x)", "chance of -2.5"),
        ("normal(0, y)", "sd of -2"),
        ("abs(x)", "2.5 for patient 0"),
        ("gap", "not a number for patient 0"),
    ],
)
def test_slips_name_the_place_and_the_fix(text, words):
    with pytest.raises(InputError) as refusal:
        bind(text).chances(FRAME)
    assert words in str(refusal.value)
    assert "clinic.yaml" in str(refusal.value)
    assert len(str(refusal.value)) < 300
