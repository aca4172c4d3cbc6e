import unicodedata
from pathlib import Path

import openpyxl
import pytest

from handful.datasets import collect, iter_items
from handful.errors import InputError

CLEAN = "path,label\nimg/a 1.png,007\nimg/é.png,café\nimg/c.png,NA\nimg/d.png,\nimg/it's.png,None\n"
EXPECTED = {"a 1.png": "007", "é.png": "café", "c.png": "NA", "d.png": None, "it's.png": "None"}
LINES = CLEAN.splitlines()[1:]
HABITS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Images, labelled in May\n,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,\n"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "other names": CLEAN.replace("path,label", " File Name ,CATEGORY"),
    "unknown names": CLEAN.replace("path,label", "id,species"),
    "no header": CLEAN.removeprefix("path,label\n"),
    "two tables joined": CLEAN + "path,label\n",
    "backslashes": CLEAN.replace("img/", ".\\img\\"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "index column": "," + CLEAN.strip().replace("\n", "\n0,"),
    "index column, other names": ",id,kind\n" + "".join(f"{n},{line}\n" for n, line in enumerate(LINES)),
    "row names without a header": "path,label\n" + "".join(f"{n},{line}\n" for n, line in enumerate(LINES)),
    "row of types": CLEAN.replace("path,label", "img_file_name,object_annotation_category\n[t],[t]"),
    "row of type names": CLEAN.replace("path,label", "path,label\nstring,category"),
    "separated by spaces": CLEAN.replace(",", " "),
    "separated by spaces, no header": "\n".join(LINES).replace(",", " "),
    "names only": CLEAN.replace("img/", ""),
    "ids": CLEAN.replace("img/", "").replace(".png", "").replace("path", "image_id"),
    "ids, no header": "\n".join(LINES).replace("img/", "").replace(".png", ""),
    "folder column": CLEAN.replace("img/", "img,").replace("path", "RelativePath,File"),
    "folder column called path": CLEAN.replace("img/", "img,").replace("path", "path,name"),
    "from Windows": CLEAN.replace("img/", "C:\\Users\\ann\\photos\\"),
    "from a server": CLEAN.replace("img/", "/data/upload/img/"),
    "addresses": CLEAN.replace("img/", "s3://bucket/img/").replace(" 1.png", "%201.png?version=2"),
    "in a query": CLEAN.replace("img/", "/data/local-files/?d=img/"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "case of paths": CLEAN.replace("img/", "IMG/").replace(".png", ".PNG"),
}


@pytest.fixture(autouse=True)
def images(make_images):
    make_images(*(f"set/img/{name}" for name in EXPECTED))


def read(table, split="train"):
    found = collect([table], split=split)
    assert all(item.read().size == (3, 4) for item in found.items)
    return {item.path.name: label for item, label in zip(found.items, found.labels, strict=True)}


def table_of(text, encoding="utf-8"):
    Path("set/t.csv").write_bytes(text.encode(encoding))
    return "set/t.csv"


def workbook_of(rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


@pytest.mark.parametrize("habit", HABITS)
def test_table_as_people_save_it(habit):
    assert read(table_of(HABITS[habit])) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(encoding):
    assert read(table_of(CLEAN, encoding)) == EXPECTED
    assert ("was read as" in " ".join(collect(["set/t.csv"], split="train").notes)) == (encoding == "cp1252")


def test_accent_far_down_a_long_table():
    assert read(table_of("path,label\n" + (" " * 999 + "\n") * 300 + "img/é.png,café\n")) == {"é.png": "café"}


def test_paths_from_the_working_folder_or_absolute(here):
    assert read(table_of(f"path,label\nset/img/c.png,a\n{here}/set/img/d.png,b")) == {
        "c.png": "a",
        "d.png": "b",
    }


def test_groups_and_other_columns():
    found = collect([table_of("Image,Class,Group,Guess\nimg/c.png,a,p1,b\nimg/d.png,A ,,\n")], split="train")
    assert (found.labels, found.groups) == (["A", "A"], ["p1", None])
    assert found.columns[0] == {"group": "p1", "guess": "b"}
    assert Path("set/t.csv") in found.files and "one class" in found.notes[0]


def test_rows_marked_test_are_not_trained_on():
    table = table_of("path,label,split\nimg/c.png,a,train\nimg/d.png,b,Test\n")
    assert (read(table), read(table, "test")) == ({"c.png": "a"}, {"d.png": "b"})


def test_list_of_paths_serves_as_input():
    assert [item.path.name for item in iter_items(table_of("img/c.png\nimg/gone.png\n"))] == [
        "c.png",
        "gone.png",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n", "no column of image paths"),
        ("path,size,kind\nimg/c.png,1,2\n", "named 'label'"),
        ("path,label,Label\nimg/c.png,a,b\n", "two columns"),
        ("path,class,species\na.png,Aves,merula\nb.png,Aves,pilaris\n", "'class', 'species'.*--label-column"),
        ("path,label,split\nimg/c.png,a,test\n", "every row as test"),
        ("path,a,b\n" + "c.png,1,0\n" * 4 + "d.png,1,1\n", "row 6 has several labels"),
        ('path,choice\nc.png,"{""choices"": [""a"", ""b""]}"\n', "row 2 has several labels"),
        ("id,path\n1,a.png\n2,b.png\n3,c.png\n", "must be in one table"),
        ("path,label\n", "lists no images"),
        ("path,label\nimg/c.png,cat, black\n", "row 2 has more cells"),
        ('path,label\nimg/c.png,"cat\nimg/d.png,dog\n', "row 2 .* quote"),
        ("path,label\nimg/c.png,#REF!\n", "row 2 .*#REF!"),
    ],
)
def test_ambiguous_table_names_the_cause(text, cause):
    with pytest.raises(InputError, match=f"t.csv: .*{cause}"):
        read(table_of(text))


def test_workbook_gives_what_its_cells_show():
    rows = [["Survey"], [], [None, "File", "Class"]]
    rows += [
        [None, f"img\\{name}", label] for name, label in zip(EXPECTED, [7, 2.0, True, "x", None], strict=True)
    ]
    workbook = workbook_of(rows)
    workbook.active["C4"].number_format = "000"
    workbook.active.merge_cells("C7:C8")
    workbook.active["XFD1000000"].number_format = "0.0"
    workbook.create_sheet("Read me", 0).append(["Collected in May"])
    workbook.save("set/t.xlsx")
    assert list(read("set/t.xlsx").values()) == ["007", "2", "TRUE", "x", "x"]


def test_two_sheets_of_images_are_refused_unless_they_are_parts():
    workbook = workbook_of([["path", "label"], ["img/c.png", "a"]])
    second = workbook.copy_worksheet(workbook.active)
    second["A2"] = "img/d.png"
    workbook.save("set/t.xlsx")
    with pytest.raises(InputError, match="several of its sheets"):
        read("set/t.xlsx")
    workbook.active.title, second.title = "Test", "Train"
    workbook.save("set/t.xlsx")
    assert read("set/t.xlsx") == {"d.png": "a"}
