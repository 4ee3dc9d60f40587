import random
import subprocess

import pytest

from testrack.core.ctest.expressions import finds


def test_expressions_match_as_cmakes_own_do(tmp_path):
    draw = random.Random(1)
    atoms = ["a", "b", ".", "\\.", "\\d", "{2}", "[a-c]", "[^a]", "[]a]", "[\\]", "(a|b)", "\n", "&", "[&&a]"]
    atoms += ["(é)", "(.*a)", ".*b", "a|.*b"]

    def expression():
        pieces = (
            draw.choice(atoms) + draw.choice(["", "", "*", "+", "?"]) for _ in range(draw.randint(1, 3))
        )
        return draw.choice(["", "^"]) + "".join(pieces) + draw.choice(["", "$"])

    pairs = [
        (expression(), "".join(draw.choices("éaabd.]\\\n{2}&1", k=draw.randint(0, 5)))) for _ in range(1500)
    ]
    lines = (
        f"if([=[\n{text}]=] MATCHES [=[\n{pattern}]=])\nmessage(1)\nelse()\nmessage(0)\nendif()"
        for pattern, text in pairs
    )
    (tmp_path / "ask.cmake").write_text("cmake_policy(VERSION 3.22)\n" + "\n".join(lines))
    answers = subprocess.run(
        ["cmake", "-P", tmp_path / "ask.cmake"], capture_output=True, text=True, timeout=60
    ).stderr.split()

    found = [finds(pattern, text.encode()) for pattern, text in pairs]
    assert [
        pair for pair, each, answer in zip(pairs, found, answers, strict=True) if each != int(answer)
    ] == []
    assert answers.count("1") > 200


@pytest.mark.parametrize("expression", ["c++", "*c", "(?i)c", "c.*?", "[z-a]", "[a", "c\\", "c)", "(c"])
def test_an_expression_that_cmake_cannot_compile_is_found_nowhere(tmp_path, expression):
    (tmp_path / "ask.cmake").write_text(f"string(REGEX MATCH [=[{expression}]=] found text)")
    answer = subprocess.run(
        ["cmake", "-P", tmp_path / "ask.cmake"], capture_output=True, text=True, timeout=60
    )
    assert "failed to compile" in " ".join(answer.stderr.split())
    assert not finds(expression, f"c++ {expression}".encode())


def test_a_leading_wildcard_does_not_make_a_search_quadratic():
    assert not finds(".*ERROR.*|(.*)FATAL", b"fine\n" * 2_000_000)
