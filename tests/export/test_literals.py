"""Any text, in any place of a statement, comes back exactly."""

import random
import subprocess
import sys
import unicodedata

import pytest

from sdp_meta.export.layout import WIDTH, Bracketed, CallChain, Quoted, statement
from sdp_meta.export.literals import Hole, one_line, width

PIECES = [
    *"\"'\\\n\n\r\t\0\x0c\x1b\x7f\x85\xa0\xad{}#%, ",
    *"\u202e\u2066\u200b\u2028\ufeff\u3164\ud800\U0001f600\u05d0\u0301é名",
    *('"""', "'''", "\\n", "\\N{DASH}", "# MAGIC ", "# coding: utf-7", "{hole}", "SELECT a, b ", "x" * 70, " FROM t\n"),
]


def text_of(dice):
    pieces = dice.sample(PIECES, dice.randint(1, 8))
    return "".join(dice.choices(pieces, k=dice.choice([0, 1, 2, 5, 20, 80])))


def case_of(dice):
    """Code, and the value that it must give."""
    parts = [Hole("hole") if dice.random() < 0.15 else text_of(dice) for _ in range(dice.randint(1, 3))]
    code, value = Quoted(parts), "".join("<hole>" if isinstance(each, Hole) else each for each in parts)
    for _ in range(dice.randint(0, 3)):
        match dice.randrange(4):
            case 0:
                code, value = Bracketed("[", [("", code), ("", "1")], "]"), [value, 1]
            case 1:
                code, value = Bracketed("{", [('"key": ', code)], "}"), {"key": value}
            case _:
                calls = [Bracketed(".of(", [], ")") for _ in range(dice.randint(1, 3))]
                calls[dice.randrange(len(calls))] = Bracketed(".of(", [(dice.choice(["", "value="]), code)], ")")
                code = CallChain([Bracketed("box.of(", calls[0].items, ")"), *calls[1:]], ".value")
    return code, value


class Box:
    def __init__(self, value=None):
        self.value = value

    def of(self, value=None):
        return self if value is None else Box(value)


@pytest.fixture(scope="module")
def cases():
    dice = random.Random(24)
    return [("\n".join(statement(code, "x = ")), value) for code, value in (case_of(dice) for _ in range(1500))]


def test_a_literal_gives_its_text_back(cases):
    for source, value in cases:
        exec(source.encode(), names := {"hole": "<hole>", "box": Box()})
        assert names["x"] == value, source


def test_nothing_in_it_is_hidden_or_too_long_or_like_a_comment(cases):
    for line in (line for source, _ in cases for line in source.split("\n")):
        assert width(line) <= WIDTH and not line.lstrip().startswith("#") and line == line.rstrip(), line
        assert all(each.isprintable() and unicodedata.bidirectional(each) not in ("R", "AL") for each in line), line


def test_a_formatter_leaves_it_alone(cases, tmp_path):
    (file := tmp_path / "cases.py").write_text("".join(f"{source}\n" for source, _ in cases), encoding="utf-8")
    arguments = ["format", "--diff", "--isolated", "--no-cache", f"--line-length={WIDTH}", file]
    done = subprocess.run([sys.executable, "-m", "ruff", *arguments], capture_output=True)
    assert done.returncode == 0, done.stdout.decode()[:6000]


@pytest.mark.parametrize(
    ("text", "literal"),
    [("größe 名前", '"größe 名前"'), ('say "a"', "'say \"a\"'"), (r"\d+", r'r"\d+"'), ("\u202e", r'"\u202e"')],
)
def test_it_is_written_as_a_person_would(text, literal):
    assert one_line([text]) == literal
