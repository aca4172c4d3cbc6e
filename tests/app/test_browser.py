"""The page itself, in Chromium, against the real command."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.app.tables import rows_of

PATIENCE_MS = 120_000  # only a fault takes that long
expect.set_options(timeout=PATIENCE_MS)
PLACES = "cards => cards.map((card) => [card.id, card.offsetLeft, card.offsetTop])"


@pytest.fixture
def open_tab(browser):
    """No script may fail, and nothing may be asked of another address."""
    context = browser.new_context(viewport={"width": 1366, "height": 768}, reduced_motion="reduce")
    faults = []
    context.set_default_timeout(PATIENCE_MS)

    def open_at(address):
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        tab.goto(address)
        tab.wait_for_selector(".card")
        return tab

    yield open_at
    context.close()
    assert faults == []


def names_on(tab):
    expect(tab.locator("#grid")).to_have_attribute("aria-busy", "false")
    return tab.eval_on_selector_all(".card", "cards => cards.map((card) => card.dataset.name)")


def expect_classes(tab, counts):
    expect(tab.locator("#classes .name")).to_have_text(list(counts))
    expect(tab.locator("#classes .number")).to_have_text([str(count) for count in counts.values()])


def test_from_no_labels_to_counts_by_keyboard_alone(pool, run_label, open_tab, truth):
    tab = open_tab(run_label(pool)[1])
    keys, classes = tab.keyboard, []
    keys.press("]")
    expect(tab.locator(".card")).to_have_count(24)
    assert tab.locator(".guess").count() == 0
    for name in map(truth, names_on(tab)):
        if name in classes:
            keys.press(str(classes.index(name) + 1))
        else:
            keys.type(f"{name}\n")
            classes.append(name)
            expect(tab.locator("#classes li")).to_have_count(len(classes))
    expect(tab.locator("#empty")).to_contain_text("The random sample is done")
    expect(tab.locator("#error")).to_contain_text("Tested on 24 images")

    keys.type("]]")
    expect(tab.locator("#go")).to_contain_text("Confirm")
    first, places = names_on(tab), tab.eval_on_selector_all(".card", PLACES)
    keys.press("-")
    expect(tab.locator("#refresh")).to_have_text("Use fresh guesses")
    assert tab.eval_on_selector_all(".card", PLACES) == places

    keys.press("Shift+Space")
    tab.wait_for_function("() => document.querySelector('#viewer img[alt=\"Heat map\"]')?.naturalWidth")
    assert tab.eval_on_selector("#viewer img", "image => image.naturalWidth / image.naturalHeight") == 32 / 24
    keys.press("Escape")

    expect(tab.locator("#go")).to_contain_text(f"Confirm {len(first) - 1} as {truth(first[0])}")
    keys.press("Enter")
    expect(tab.locator(f".card[data-name='{first[0]}']")).to_have_count(0)
    keys.press("Backspace")
    expect(tab.locator(".card .guess")).to_have_count(len(first) - 1)
    assert names_on(tab) == first
    keys.press("Shift+Backspace")
    expect(tab.locator(".card .given")).to_have_count(len(first) - 1)

    keys.type("[[[[")
    expect(tab.locator("#counts tbody th")).to_have_text([*classes, "(junk)", "unfamiliar"])
    tab.set_viewport_size({"width": 768, "height": 1024})
    assert tab.eval_on_selector("#tabs", "tabs => tabs.scrollWidth <= tabs.clientWidth")
    tab.locator("#open-save").press("Enter")
    keys.press("Enter")
    expect(tab.locator("#products")).to_contain_text("The estimated error")
    origins = [row["label_origin"] for row in rows_of("handful-labels-all.csv")]
    assert (origins.count("random"), origins.count("guess")) == (24, len(first) - 1)
    assert Path("handful-labels.handful").is_file() and Path("handful-labels-counts.csv").is_file()


@pytest.mark.usefixtures("without_a_model")
def test_the_mouse_two_tabs_and_a_server_that_stops(pool, run_label, open_tab):
    name = "<img src=x onerror=alert(1)> & =1+1"
    process, address = run_label(*sorted(pool.iterdir())[:24])  # each card takes time to draw
    tab, other = open_tab(address), open_tab(address)
    cards = tab.locator(".card")
    cards.nth(1).hover()
    tab.mouse.down()
    cards.nth(4).hover()
    tab.mouse.up()
    tab.get_by_role("button", name="Label as…").click()
    tab.keyboard.type(f"{name}\n")
    expect_classes(tab, {name: 4})
    assert tab.locator("img[src=x]").count() == 0

    cards.nth(6).click()
    cards.nth(8).click(modifiers=["Shift"])
    tab.keyboard.type("copepod\n")
    expect_classes(tab, {name: 4, "copepod": 3})
    cards.nth(10).hover()
    tab.keyboard.type("copepdo\n")  # a slip finds the class, and adds none
    expect_classes(tab, {name: 4, "copepod": 4})
    cards.nth(12).click()
    tab.locator("#classes .pick").first.click()
    expect_classes(other, {name: 5, "copepod": 4})
    expect(other.locator(".card .given")).to_have_count(9)

    other.get_by_role("button", name="Edit copepod").click()
    other.keyboard.type("krill\n")
    expect(tab.locator(".card .given", has_text="krill")).to_have_count(4)
    other.close()
    tab.click("#undo")  # its own last action, and not the other tab's
    expect_classes(tab, {name: 4, "krill": 4})
    tab.get_by_role("button", name="Edit krill").click()
    tab.click("#merge")
    tab.keyboard.press("Enter")
    expect_classes(tab, {name: 8})

    # A name that is part of another is not taken for that one at a single Enter.
    for place, typed in enumerate(["female", "male\n", "crab larva", "crab\n", "type A", "type B\n"], 13):
        cards.nth(place).hover()
        tab.keyboard.type(typed)
        if typed.endswith("\n"):
            expect(tab.locator("#finder-doubt")).to_contain_text("Enter again")
            tab.keyboard.press("ArrowUp")
        tab.keyboard.press("Enter")
        expect(cards.nth(place).locator(".given")).to_have_text(typed.strip())

    tab.route("**/api/undo", lambda route: route.fulfill(status=500, json={"error": "Disk full"}), times=1)
    tab.click("#undo")
    expect(tab.locator("#said")).to_have_text("Disk full")
    tab.click("#undo")
    expect(tab.locator("#said")).to_contain_text("Undone: Labelled 1 image “type B”")

    cards.nth(20).click()
    process.kill()
    process.wait()
    tab.keyboard.press("1")
    expect(tab.locator("#gone")).to_be_visible()
    expect(tab.locator(".card .given")).to_have_count(13)


@pytest.mark.usefixtures("without_a_model")
def test_words_are_typed_and_what_they_find_is_no_test(pool, run_label, open_tab):
    """The server's answers are altered, so that no backbone need read the words."""
    tab, asked = open_tab(run_label(*sorted(pool.iterdir())[:4])[1]), []

    def with_search(route):
        route.fulfill(json=route.fetch().json() | {"readsWords": True})

    def as_look_alikes(route):
        asked.append(route.request.post_data_json.get("words"))
        route.continue_(post_data=route.request.post_data_json | {"view": "alike"})

    tab.route("**/api/state", with_search)
    tab.reload()
    expect(tab.locator("#words")).to_be_visible()
    tab.route("**/api/screen", as_look_alikes)
    tab.keyboard.type("# \n")
    expect(tab.locator("#words")).to_be_focused()
    tab.keyboard.press("Escape")
    expect(tab.locator("#grid")).to_be_focused()
    tab.keyboard.type("#2 red.\n")
    expect(tab.locator("#about")).to_contain_text("your words")
    assert len(names_on(tab)) == 4 and [each for each in asked if each is not None] == ["2 red."]

    with tab.expect_request("**/api/label") as labelling:
        tab.keyboard.type("red\n")
    assert labelling.value.post_data_json["answers"][0]["how"] == "beside a guess"
    tab.unroute_all(behavior="ignoreErrors")
