"""Reasoning, normal forms and tokens."""

import sys
import unicodedata
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_paperlab.prompts.metrics import strip_reasoning
from pytest_paperlab.prompts.metrics.normalise import Normaliser, has_unspaced, split_unspaced

from support.scoring import evaluate, value


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (" 9\n", "9"),
        ("<THINKING>7\n</Thinking>\n9", "9"),
        ("a<think>x</think>b<think>y</think>c", "abc"),
        ("9<think>or is it", "9"),
        ("maybe 7</think>9", "9"),
        ("<think>a<think>b</think>c</think>9", "9"),
        ("<thinker> 1 < 2", "<thinker> 1 < 2"),
        ("<think>" * 50_000, ""),
    ],
    ids=lambda text: text[:30],
)
def test_reasoning_is_removed(reply, answer):
    assert strip_reasoning(reply) == answer


def test_reasoning_is_not_scored_but_is_kept():
    model = evaluate("numeric", [("<think>maybe 7</think>9", "9"), ("<think>7</think>", "7")])
    assert model.scores["numeric"].per_row.tolist() == [1, 0]
    assert model.outcomes[0].output == "<think>maybe 7</think>9"


@pytest.mark.parametrize("ignore_punctuation", [False, True])
@pytest.mark.parametrize(
    ("reply", "answer", "same"),
    [
        ("...5", "5", True),
        ("(.5)", ".5", True),
        ("≤5", "≥5", False),
        ("<=5", ">=5", False),
        ("< 5", "> 5", False),
        ("<-5", ">-5", False),
        ("√2", "2", False),
        ("±5", "5", False),
        ("–5", "5", False),
        ("–5", "-5", True),
        ("can’t", "can't", True),
        ("5 €", "5 £", False),
        ("10⁻³", "10-3", True),
        ("❤️", "☹️", False),
        ("❤️\n", "❤️", True),
        ("? !", "?\u2003!", True),
        ("\u2028yes\x1f.", "yes", True),
    ],
)
def test_what_counts_as_the_same_text(reply, answer, same, ignore_punctuation):
    assert value("exact_match", reply, answer, ignore_punctuation=ignore_punctuation) == same


def test_texts_without_tokens():
    assert value("token_f1", "The", "a", remove_articles=True) == 1
    assert value("token_f1", "", "?") == 0
    assert value("rouge1", "?", "?") == 0


def test_unspaced_scripts_are_those_that_unicode_names():
    scripts = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
    named = ((chr(code), unicodedata.name(chr(code), "")) for code in range(0x20100))
    assert not [c for c, name in named if name and name.startswith(scripts) != has_unspaced(c)]
    assert not has_unspaced(chr(sys.maxunicode))


def test_marks_stay_with_their_letter():
    tokens = split_unspaced("မြန်မာစာ\tok東京2020 서울")
    assert "|".join(tokens) == "မြ|န်|မာ|စာ|ok|東|京|2020|서울"


@given(st.text(st.characters(max_codepoint=127)), st.booleans(), st.booleans())
def test_ascii_is_normalised_as_any_other_text(text, ignore_punctuation, rouge):
    normalise = Normaliser(ignore_punctuation=ignore_punctuation, rouge=rouge)
    assert normalise.tokens(f"x {text} é")[:-1] == normalise.tokens(f"x {text} e")[:-1]
    assert normalise(text) == " ".join(normalise.tokens(text))


@given(*[st.lists(st.sampled_from("bcde"), min_size=1, max_size=9)] * 2)
def test_token_f1_counts_shared_tokens_as_a_multiset(reply, answer):
    shared = (Counter(reply) & Counter(answer)).total()
    expected = 2 * shared / (len(reply) + len(answer))
    assert value("token_f1", " ".join(reply), " ".join(answer)) == expected
