import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.datasets.formats import spreadsheet
from hit_mmaction.datasets.formats.spreadsheet import escape_text, read_table, unescape_text
from hit_mmaction.errors import InputError


def read(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = read_table(path, ["name", "count", "size"], text=["name"])
    return table.names("name")[0], table.integers("count").tolist(), table.numbers("size").tolist()


@pytest.mark.parametrize(
    "content",
    [
        "name,count,size\n007,1,0.5\nNA,2,1.25\n",
        "\ufeffName;COUNT;Size\r\n007;1;0,5\r\nNA;2;1,25",
        "My table, new\n\nsize\tname\tcount\n0.5\t007\t01\n\t\t\n\n1.25\tNA\t2.0\n",
        'name , count, size,,\r"007", 1 ,"0,5",,\r  \rNA ,2,1.25,,\r',
    ],
)
def test_ways_of_saving_agree(tmp_path, content):
    expected = (("007", "NA"), [1, 2], [0.5, 1.25])
    assert read(tmp_path / "a.csv", content) == expected
    assert read(tmp_path / "a.csv.gz", gzip.compress(content.encode())) == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b,x,1", 'line 6: count is "x"'),
        ("b,1.5,1", "line 6: .*whole number"),
        ("b,1,inf", "line 6: .*plain number"),
        ('b,1,"1,234"', "line 6: .*ambiguous"),
        (",1,1", "line 6: name is empty"),
        ("b,1,0,5", "line 6: there are more than 3 cells"),
        ('"b,1,1', "line 6: .*open quote"),
    ],
)
def test_errors_name_the_source_line(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.csv", f"Title\n\nname,count,size\na,1,1\n\n{row}\n")


def test_names_that_are_all_numbers_stay_as_written(tmp_path):
    assert read(tmp_path / "a.csv", "name,count,size\n001,1,1\n1.10,1,1")[0] == ("001", "1.10")


@pytest.mark.parametrize("mark", "\t;|")
def test_a_comma_before_three_digits_needs_another_decimal_comma(tmp_path, mark):
    text = "name count size\na 1 1,280\nb 1 {}".replace(" ", mark)
    assert read(tmp_path / "a.csv", text.format("0,5"))[2] == [1.28, 0.5]
    with pytest.raises(InputError, match=r"line 2: .*ambiguous"):
        read(tmp_path / "a.csv", text.format("640"))


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("row", ["b,x,1", "b,1,1,1,1,1,1", '"b,1,1'])
def test_line_breaks_in_cells_are_counted(tmp_path, row, end):
    text = 'name,count,size,"my\nnote"\n' + 'a,1,1,"one\ntwo\nthree"\n' * 30 + row
    with pytest.raises(InputError, match=f"line {text.count(chr(10)) + 1}:"):
        read(tmp_path / "a.csv", text.replace("\n", end))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "lacks name, count, size"),
        ("a.csv", b"name,count,size,Size\n", "two columns are named size"),
        ("a.csv", "name,count,size\n".encode("utf-16"), "not UTF-8"),
        ("a.csv.gz", gzip.compress(b"name,count,size\n")[:-9], "not a whole gzip"),
        ("a.csv.gz", gzip.compress(b"\n" * 2000), "holds over"),
    ],
    ids=["empty", "repeated", "utf-16", "cut", "large"],
)
def test_unusable_files(tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr(spreadsheet, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name, content)


@given(st.text("'=+-@\t\ra", max_size=4))
def test_escaped_text_is_no_formula_and_comes_back(text):
    assert not escape_text(text).startswith(tuple("=+-@\t\r"))
    assert unescape_text(escape_text(text)) == text
