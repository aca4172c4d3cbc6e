import pytest

from handful.datasets import Origin, collect
from handful.errors import InputError

RESULTS = "path,label,confidence,status,note\na.png,cat,0.9,ok,\nb.png,cat,0.6,unsure,\n"


@pytest.fixture(autouse=True)
def images(make_images):
    make_images("a.png", "b.png")


@pytest.mark.parametrize(
    ("table", "origins"),
    [
        ("path,label,label_origin\na.png,cat,Chosen\nb.png,dog,\n", [Origin.CHOSEN, None]),
        ("path,label,reason,label_origin\na.png,cat,typisch,chosen\n", [Origin.CHOSEN]),
        ("path,label,reason\na.png,cat,my own remark\n", [None]),
        (RESULTS, [Origin.GUESS] * 2),
        (
            "path,label,guess,reason\na.png,cat,,chosen for the doubt between cat and dog\n"
            'b.png,dog,,"drawn at random, to measure the error"\n',
            [Origin.CHOSEN, Origin.RANDOM],
        ),
    ],
    ids=["stated", "whatever the reason says", "unstated", "results", "suggested by 0.1"],
)
def test_a_table_says_where_its_labels_came_from(here, table, origins):
    (here / "t.csv").write_text(table)
    assert collect(["t.csv"], split="train").origins == origins


def test_a_mistyped_origin_is_an_error(here):
    (here / "t.csv").write_text("path,label,label_origin\na.png,cat,choosen\n")
    with pytest.raises(InputError, match="'choosen' is none of random, chosen, guess"):
        collect(["t.csv"], split="train")


@pytest.mark.parametrize("order", [1, -1])
def test_a_persons_label_beats_a_guess(here, order):
    (here / "results.csv").write_text(RESULTS)
    (here / "mine.csv").write_text("path,label\na.png,dog\nb.png,\n")
    found = collect(["results.csv", "mine.csv"][::order], split="train")
    assert (found.labels, found.origins) == (["dog", "cat"], [None, Origin.GUESS])
