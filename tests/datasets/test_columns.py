import json
from pathlib import Path

import pandas as pd
import pytest

from handful.datasets import Origin, collect
from handful.errors import InputError, MissingPartError

FRAME = pd.DataFrame({"file": ["a.png", "b.png", "c.png"], "label": ["cat", "dog", None]})


@pytest.fixture(autouse=True)
def images(make_images):
    make_images("a.png", "b.png", "c.png")


def read(text, name="t.csv", **options):
    Path(name).write_text(text, encoding="utf-8")
    return collect([name], split="train", **options)


def with_labels(*labels):
    return read("path,label\n" + "".join(f"{number}.png,{label}\n" for number, label in enumerate(labels)))


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ('"","file","label"\n"1","a.png","cat"\n"2","b.png",NA\n"3","c.png","NA"\n', ["cat", None, "NA"]),
        ('"file" "kind"\n"1" "a.png" "snow fox"\n"2" "b.png" NA\n', ["snow fox", None]),
        ("file,label\na.png,1\nb.png,NA\nc.png,1e+05\n", ["1", None, "100000"]),
        ("file,label,mm\na.png,cat,3.5\nb.png,NA,NA\n", ["cat", None]),
        ("file,label\na.png,1.0\nb.png,\nc.png,2.0\n", ["1", None, "2"]),
        ("file,label\na.png,1.0\nb.png,1.10\nc.png,1.1\n", ["1.0", "1.10", "1.1"]),
        ("file,label\na.png,cat\nb.png,nan\nc.png,<NA>\n", ["cat", None, None]),
        ("file, Cat, dog, Unlabeled\na.png, 1, 0, 0\nb.png, 0, 1, 0\nc.png, 0, 0, 1\n", ["Cat", "dog", None]),
        ("image,MEL,NV\na,1.0,0.0\nb,0.0,1.0\nc,0.0,0.0\n", ["MEL", "NV", None]),
        ("file,class,species\na.png,0,cat\nb.png,1,dog\n", ["0", "1"]),
        ("file,age_class,predicted_class,breed\na.png,old,x,pug\nb.png,old,y,collie\n", ["pug", "collie"]),
        ("file,label,species\na.png,x,cat\nb.png,x,dog\n", ["x", "x"]),
        ("file,kind,set\na.png,cat,train\nb.png,dog,test\n", ["cat"]),
        ("file,label,set\na.png,cat,train\nb.png,dog,test\nc.png,,pool\n", ["cat", None]),
        ("file,label,split\na.png,cat,train\nb.png,dog,test_unseen\nc.png,dog,holdout\n", ["cat"]),
        ("TRAIN,a.png,cat\nTEST,b.png,dog\n", ["cat"]),
        ("file,label,vehicle\na.png,old,train\nb.png,new,bus\n", ["old", "new"]),
        ("file,defect,ok,scratch\na.png,1,0,0\nb.png,0,1,0\nc.png,0,0,1\n", ["defect", "ok", "scratch"]),
        ("file,target,blurred\na.png,1,0\nb.png,0,1\nc.png,0,0\n", ["1", "0", "0"]),
        ("file,cat,dog\na.png,x,\nb.png,no,Yes\n", ["cat", "dog"]),
        ("file,label\na.png,['cat']\nb.png,[]\nc.png,[dog]\n", ["cat", None, "[dog]"]),
        (",Unnamed: 0,file,kind\n0,0,a.png,cat\n1,1,b.png,dog\n", ["cat", "dog"]),
        ("x,file\n0,a.png\n1,b.png\n1,c.png\n", ["0", "1", "1"]),
        ("# path label\na.png 1.000000\nb.png 0.000000\n", ["1", "0"]),
        ("file,label\na.png,nan\nb.png,nan\n", [None, None]),
        ("file,mask\na.png,c.png\nb.png,c.png\n", [None, None]),
    ],
)
def test_labels(text, labels):
    assert read(text).labels == labels


def test_na_among_unquoted_words_is_a_class_with_a_note():
    found = with_labels("EU", "NA")
    assert found.labels == ["EU", "NA"] and "'NA' is taken as a class" in found.notes[0]


def choices(*names):
    return [{"result": [{"value": {"choices": list(names)}}]}]


@pytest.mark.parametrize(
    "text",
    [
        FRAME.to_json(),
        FRAME.to_json(orient="index"),
        FRAME.to_json(orient="records", indent=2),
        FRAME.to_json(orient="records", lines=True),
        json.dumps({"a.png": "cat", "b.png": "dog", "c.png": None}),
        json.dumps(
            [
                {"data": {"image": "/data/upload/a.png"}, "annotations": choices("cat") * 2},
                {"data": {"image": "/data/upload/b.png"}, "annotations": choices("dog")},
                {"data": {"image": "/data/upload/c.png"}, "annotations": [], "predictions": choices("cat")},
            ]
        ),
    ],
    ids=["columns", "index", "records", "lines", "mapping", "nested"],
)
def test_json(text):
    found = read(text, "t.json")
    assert [item.name for item in found.items] == ["a.png", "b.png", "c.png"]
    assert found.labels == ["cat", "dog", None]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"file": "a.png"}\n{"file": }', "line 2 is not valid JSON"),
        ('{"images": [{"id": 1}], "annotations": [{"id": 1}]}', "several tables"),
        ('[{"file": "a.png", "labels": ["cat", "dog"]}]', "several labels"),
        ("7", "no column of image paths"),
    ],
)
def test_json_that_cannot_be_used(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, "t.jsonl")


def test_json_may_list_the_images_of_each_class_or_part():
    assert read('{"cat": ["a.png", "b.png"], "dog": ["c.png"]}', "t.json").labels == ["cat", "cat", "dog"]
    found = read('{"train": ["a.png"], "test": ["b.png"]}', "t.json")
    assert ([item.name for item in found.items], found.labels) == (["a.png"], [None])


@pytest.mark.parametrize("other", ["species", "species_id", "phylum"])
def test_a_class_that_may_be_a_taxonomic_rank_is_asked_about(other):
    with pytest.raises(InputError, match="could be the label"):
        read(f"file,class,{other}\na.png,Aves,p\nb.png,Aves,q\nc.png,Mammalia,r\n")


def test_named_columns_win_and_need_be_in_only_one_table():
    Path("more.csv").write_text("path,label\nc.png,fox\n")
    read("path,label,Common Name,site\na.png,0,cat,7.0\nb.png,1,dog,NA\n")
    found = collect(["t.csv", "more.csv"], split="train", label_column="common_name", group_column="site")
    assert (found.labels, found.groups) == (["cat", "dog", "fox"], ["7", None, None])
    assert found.tables[0].describe() == (
        "Columns used in t.csv: paths from 'path'; labels from 'Common Name'; groups from 'site'."
    )
    for option in ("label_column", "group_column"):
        with pytest.raises(InputError, match=r"no column 'cite'.*'site'"):
            collect(["t.csv"], split="train", **{option: "cite"})


def test_the_advice_to_join_two_tables_works():
    media = pd.DataFrame({"site": 1, "mediaID": ["m0", "m1"], "filePath": ["a.png", "b.png"]})
    seen = pd.DataFrame({"site": 1, "mediaID": ["m1", "m0"], "scientificName": ["Meles", "Vulpes"]})
    media.to_csv("media.csv")
    seen.to_csv("seen.csv")
    with pytest.raises(InputError, match="Join them on 'mediaID'"):
        collect(["seen.csv", "media.csv"], split="train")
    assert read(media.merge(seen, on="mediaID").to_csv()).labels == ["Vulpes", "Meles"]


def test_test_rows_stay_out_though_their_folder_is_given():
    with pytest.raises(MissingPartError):
        read("path,label,split\na.png,cat,test\nb.png,dog,val\n")
    assert collect(["t.csv"], split="test").labels == ["cat"]
    read("path,label,split\na.png,cat,train\nb.png,dog,test\n")
    assert [item.path.name for item in collect([".", "t.csv"], split="train").items] == ["a.png", "c.png"]


def test_rows_marked_as_predicted_are_guesses():
    found = read("path,label,annotation_status\na.png,cat,validated\nb.png,dog,predicted\n")
    assert found.origins == [None, Origin.GUESS]


@pytest.mark.parametrize(
    ("rare", "asked"), [("sparow", True), ("wern", True), ("owl", False), ("type 2", False)]
)
def test_a_rare_near_spelling_is_questioned(rare, asked):
    found = with_labels(*["sparrow", "wren", "type 1"] * 4, rare)
    assert found.labels[-1] == rare and ("did you mean" in " ".join(found.notes)) == asked


def test_case_in_a_table_is_a_slip_unless_it_tells_letters_apart():
    assert with_labels(*["Cat", "cat", "dog"] * 3, "cat").classes == {"cat", "dog"}
    assert with_labels(*["a", "A", "b"] * 3, "B").classes == {"a", "A", "b"}
