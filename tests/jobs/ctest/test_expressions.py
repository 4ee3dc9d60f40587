import random
import subprocess

from jobs.ctest.rules import finds


def test_expressions_match_as_cmakes_own_do(tmp_path):
    draw = random.Random(1)
    atoms = ["a", "b", ".", "\\.", "\\d", "{2}", "[a-c]", "[^a]", "[]a]", "[\\]", "(a|b)", "\n", "&", "[&&a]"]

    def expression():
        pieces = (
            draw.choice(atoms) + draw.choice(["", "", "*", "+", "?"]) for _ in range(draw.randint(1, 3))
        )
        return draw.choice(["", "^"]) + "".join(pieces) + draw.choice(["", "$"])

    pairs = [
        (expression(), "".join(draw.choices("aabd.]\\\n{2}&1", k=draw.randint(0, 5)))) for _ in range(1500)
    ]
    lines = (
        f"if([=[\n{text}]=] MATCHES [=[\n{pattern}]=])\nmessage(1)\nelse()\nmessage(0)\nendif()"
        for pattern, text in pairs
    )
    (tmp_path / "ask.cmake").write_text("cmake_policy(VERSION 3.22)\n" + "\n".join(lines))
    answers = subprocess.run(
        ["cmake", "-P", tmp_path / "ask.cmake"], capture_output=True, text=True, timeout=60
    ).stderr.split()

    assert [
        pair for pair, answer in zip(pairs, answers, strict=True) if finds(*pair) != (answer == "1")
    ] == []
    assert answers.count("1") > 200
