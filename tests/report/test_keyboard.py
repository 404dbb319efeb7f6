"""The page with real key presses and no mouse, in each browser."""

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import WebDriverWait

from skda.report import to_html

CONTROLS = "[...document.querySelectorAll('button, input, select, summary')].filter((c) => c.offsetParent)"


class Keyboard:
    def __init__(self, browser):
        self.browser = browser

    def ask(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def wait(self, expression):
        WebDriverWait(self.browser, 60, poll_frequency=0.05).until(lambda _: self.ask(expression))

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def tab_to(self, selector):
        """Forwards, from where the focus is."""
        for _ in range(self.ask(f"{CONTROLS}.length")):
            self.press(Keys.TAB)
            if self.ask(f"document.activeElement.matches({selector!r})"):
                return
        pytest.fail(f"Tab never reached {selector}.")


@pytest.fixture(scope="module")
def path(tmp_path_factory, awkward, awkward_tester):
    path = tmp_path_factory.mktemp("keyboard") / "report.html"
    path.write_text(to_html(awkward, awkward_tester), encoding="utf-8")
    return path


@pytest.fixture
def keys(each_browser, path):
    each_browser.set_window_size(1300, 900)
    each_browser.get("about:blank")
    each_browser.get(path.as_uri())
    keyboard = Keyboard(each_browser)
    keyboard.wait("document.body.classList.contains('ready')")
    return keyboard


def test_tab_visits_every_control_from_the_top_to_the_bottom(keys):
    count = keys.ask(f"{CONTROLS}.length")
    keys.ask(
        f"addEventListener('focusin', (e) => (window.visited ??= []).push({CONTROLS}.indexOf(e.target)))"
    )
    keys.press(*[Keys.TAB] * count)
    # Firefox also stops at a panel that scrolls.
    keys.press(*[Keys.TAB] * keys.ask("visited.filter((place) => place < 0).length"))
    assert count > 40
    assert [place for place in keys.ask("visited") if place >= 0] == list(range(count))


def test_a_reader_finds_sorts_chooses_and_copies_by_keys_alone(keys):
    keys.press(Keys.TAB, Keys.ENTER, Keys.TAB)
    assert keys.ask("document.activeElement.id") == "search"
    keys.press("UC")

    keys.tab_to("th[data-sort=taxon] button")
    for key, order in [(Keys.ENTER, "ascending"), (Keys.SPACE, "descending")]:
        keys.press(key)
        assert keys.ask("document.activeElement.parentNode.getAttribute('aria-sort')") == order
    keys.ask("addEventListener('keydown', (e) => (window.cancelled ||= e.defaultPrevented))")
    before = keys.ask("scrollY")
    keys.press(Keys.PAGE_DOWN)
    keys.wait(f"scrollY > {before} + 300")
    assert keys.ask("cancelled") is False

    keys.tab_to("#rows tr:nth-child(2) td button")
    keys.press(Keys.ENTER)
    assert keys.ask("document.querySelector('#taxon h3').textContent === document.activeElement.textContent")
    keys.tab_to("#next")
    keys.press(*[Keys.ENTER] * 4)
    assert keys.ask("document.querySelector('#page').textContent") == "Page 3 of 3"
    assert keys.ask("document.activeElement.id") == "next"
    keys.tab_to("#taxon table button")
    keys.press(Keys.ENTER)
    assert keys.ask("document.activeElement.id") == "taxon"

    keys.tab_to("#copy")
    keys.press(Keys.ENTER)
    keys.wait("document.querySelector('#copied').textContent === 'Copied.'")
    keys.ask("document.querySelector('#search').focus()")
    keys.ask("addEventListener('paste', (e) => (window.pasted = e.clipboardData.getData('text')))")
    modifier = Keys.COMMAND if keys.ask("navigator.platform").startswith("Mac") else Keys.CONTROL
    ActionChains(keys.browser).key_down(modifier).send_keys("v").key_up(modifier).perform()
    texts = keys.ask("[...document.querySelectorAll('#paragraph, #references li')].map((p) => p.textContent)")
    assert keys.ask("pasted").splitlines() == [texts[0], "", *texts[1:]]
    assert len(texts) > 2
