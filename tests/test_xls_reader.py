"""Bad XLS IR gets one located message, and nothing else comes out of the reader."""

import random
import re

import pytest

import xlsshare
from tests.support import designs, tools
from tests.support.every_op import every_op

HEAD = "package p\nfn f(a: bits[8], b: bits[4]) -> bits[8] {\n  "
STEP = """package p
fn step(i: bits[32], x: bits[8]) -> bits[8] {
  ret y: bits[8] = add(x, x)
}
"""


def refusal(text, top=None):
    with pytest.raises(xlsshare.InputError) as raised:
        designs.from_ir(text, top)
    return str(raised.value)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ret r: bits[8] = add(a, c)", "3:27: 'c' is not defined before this use"),
        ("ret r: bits[8] = add(a, b)", "3:7: r: add needs equal types, but has bits[8] and"),
        ("ret r: bits[8] = add(a)", "3:7: r: add takes 2 operands, not 1"),
        ("ret r: bits[9] = not(a)", "3:7: r: not gives bits[8], but is declared as bits[9]"),
        ("ret r: bits[8] = plus(a, a)", "3:7: 'plus' is not an op that a fn can hold"),
        ("ret r: bits[8] = not(a, width=3)", "3:7: r: not has no keyword width="),
        ("ret r: bits[8] = literal(value=256)", "3:34: 256 does not fit in bits[8]"),
        ("ret r bits[8] = not(a)", "3:9: expected ':', found 'bits'"),
        ("ret r: bits[8] = sel(b, cases=[a, a])", "3:7: r: sel needs default="),
        ("ret r: bits[8] = invoke(a, b, to_apply=f)", "3:7: r: invoke calls 'f', which is not"),
        ("r: bits[8] = not(a)", "2:4: 'f' has no 'ret'"),
    ],
)
def test_an_error_gives_its_place_and_text(line, message):
    assert refusal(HEAD + line + "\n}").startswith(f"test.ir:{message}")


@pytest.mark.parametrize(
    ("text", "what"),
    [
        (HEAD + "ret r: bits[10000000000] = literal(value=0)\n}", "a type's width in bits"),
        (HEAD + f"ret r: {'(' * 5000}{')' * 5000} = tuple()\n}}", "a type's depth of nesting"),
        (HEAD + "ret r: bits[200000] = umul(a, b)\n}", "the width of a product or quotient"),
        (
            STEP + "top fn f(a: bits[8]) -> bits[8] {\n"
            "ret r: bits[8] = counted_for(a, trip_count=1000000000, stride=1, body=step)\n}",
            "the number of nodes once unrolled",
        ),
    ],
    ids=["width", "nesting", "product", "trips"],
)
def test_past_a_limit(text, what):
    assert re.fullmatch(rf"test\.ir:\d+:\d+: {what} is [\d,]+; the limit is [\d,]+", refusal(text))


def test_a_file_past_the_limit_is_not_read(tmp_path):
    with (path := tmp_path / "huge.ir").open("wb") as file:
        file.truncate(1 << 30)
    with pytest.raises(xlsshare.InputError, match=r"huge\.ir: the file's size in bytes is"):
        xlsshare.load(path)


def test_the_top():
    two = STEP + "fn other(a: bits[3]) -> bits[3] {\n ret n: bits[3] = not(a)\n}"
    assert designs.from_ir(STEP).main.name == "step"
    assert designs.from_ir(two, "other").main.name == "other"
    assert [entity.name for entity in designs.from_ir(two).entities] == ["step", "other"]
    assert refusal(two, "third") == "test.ir: there is no 'third'; the package has: step, other"
    with pytest.raises(xlsshare.InputError, match="choose one with --top, from: step, other"):
        designs.text_of(designs.from_ir(two), ".v")


def mutated(rng, text):
    tokens = re.findall(r"[\w.]+|\s+|.", text)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(tokens))
        odd = rng.choice(["0", "-1", "65", "9" * 30, "()", "token", '"', "\0", "é", "bits[0]"])
        tokens[at] = rng.choice(["", odd, rng.choice(tokens), rng.choice(tokens), tokens[at] * 2])
    return "".join(tokens)[: rng.randrange(len(text)) if rng.random() < 0.05 else None]


@pytest.mark.parametrize("seed", range(4))
def test_mutations_give_a_design_or_a_located_error(seed):
    rng, refused = random.Random(seed), 0
    paths = [*tools.ROOT.glob("tests/traps/*.ir"), *tools.ROOT.glob("tests/designs/*.ir")]
    texts = [every_op(seed), *(path.read_text() for path in sorted(paths))]
    for _ in range(1000):
        try:
            design = designs.from_ir(mutated(rng, rng.choice(texts)))
        except xlsshare.InputError as error:
            assert error.place.path == "test.ir"
            assert error.place.line > 0
            refused += 1
        else:
            designs.from_ir(designs.text_of(design, ".ir"))
    assert 300 < refused < 1000
