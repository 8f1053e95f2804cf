"""Vectors as people, spreadsheets and pandas save them. No value is ever guessed."""

from pathlib import Path

import pytest

from xlsshare.errors import InputError
from xlsshare.simulation.vector_files import read_vectors


def rows(folder, text, names=("op", "a", "b", "store")):
    path = Path(folder, "v.jsonl" if text.startswith("{") else "v.csv")
    path.write_bytes(text.encode())
    return [row for _, row in read_vectors(path, names)]


@pytest.mark.parametrize(
    "text",
    [
        "Multiplier vectors\n\nOP,A,B\n0,6,7\n1,3,2\n",
        "Vectors,,\nRevision,2,\n,,\nop,a,b\n0,6,7\n1,3,2\n",
        "a, then b, then op, as in 1, 2, 3, 4, 5\r\nop;a;b\r\n0;6,0;7,00\r\n1;3;2\r\n",
        "op,a,b,Remarks\n0E+00,6,7,checked\n1,3,2,\n",
        "sep=;\nop;a;b\n0;6;7\n1;3;2\n",
        "# op,a,b\nop,a,b\n# first\n0,6,7\n1,3,2\n",
        ",op,a,b\n0,0,6.0,7.0\n1,1,3.0,2.0\n",
        ",Unnamed: 0,op,a,b,\n0,17,0,6,7,\n1,4,1,3,2,\n",
        "# op,a,b\n0,6,7\n1,3,2\n",
        "2024-05-01,,,\nTest #,op,a,b\n1,0,6,7\n2,1,3,2\n",
        "#,op,a,b\n1,0,6,7\n2,1,3,2\n",
        "Cycle\top\ta\tb\n0\tFALSE\t6\t7\n1\tTRUE\t3\t2\n",
        "op,a,b\n0.000,6.000000000000000000e+00,7.\n1,3,2\n",
        '{"index": 0, "OP": 0, "a": 6.0, "b": "7.0", "store": null}\n'
        '{"index": 1, "op": true, "a": 3.000, "b": 2}\n',
    ],
)
def test_a_saved_file_gives_what_a_clean_one_does(tmp_path, text):
    assert rows(tmp_path, text) == [{"op": 0, "a": 6, "b": 7}, {"op": 1, "a": 3, "b": 2}]


def test_the_designs_own_names_come_first(tmp_path):
    found = rows(tmp_path, "index,a,A,STORE[2]\n5,1,2,3\n5,1,2,\n", ("index", "a", "A", "store"))
    assert found == [{"index": 5, "a": 1, "A": 2, "store[2]": 3}, {"index": 5, "a": 1, "A": 2}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\n6.5\n", ":2: 'a' needs a whole number"),
        ("a\n1.23457E+11\n", "may have been rounded"),
        ("a\n1E+11\n", "may have been rounded"),
        ("a\n1e5\n", "needs a whole number"),
        ("a\n9007199254740992.0\n", "may have been rounded"),
        ("a\n6.00000000000000000000000000000000001\n", "needs a whole number"),
        ("a;b\n1.000;2\n", "thousands or a fraction"),
        ('a,b\n"1,000",2\n', "thousands or a fraction"),
        ('{"a": 1.23457e11}', "may have been rounded"),
        ('{"a": 6.0000000000000000001}', "needs a whole number"),
        ('{"a": NaN}', "needs a whole number"),
        ('{"a": 1, "a": 2}', "both name 'a'"),
        ("a,A\n1,2\n", "'a' and 'A' both name 'a'"),
        ("a,Data\n1,2\n", "'Data' could be 'DATA' or 'data'"),
        ("cycle,a\n0,1\n5,1\n", ":3: 'cycle' numbers the rows, so it must be 1 here"),
        ("a,\n1,2\n", "column 2 has a value, but no name"),
        ("1,2\na,b\n3,4\n", ":1: these values stand above the names"),
        ("a,b\n1,2\na,b\n3,4\n", ":3: 'a' needs a whole number"),
    ],
)
def test_what_could_be_misread_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        rows(tmp_path, text, ("a", "b", "data", "DATA"))


def test_the_command_knows_the_names_of_ports_and_clocks(command):
    Path("m.v").write_text(
        "module m(input clk, d, output reg q); always @(posedge clk) q <= d; endmodule"
    )
    Path("v.csv").write_text("Flip-flop\n\n,CLK,D,Q\n0,0,1.0,0\n1,0,0.0,1.0\n")
    assert command("simulate", "m.v", "--vectors", "v.csv").out == "d,q\n1,0\n0,1\n"
