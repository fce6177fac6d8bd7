"""What the tests of all pages ask of a browser."""

import os
from pathlib import Path

from tests.helpers import need
from tests.web.servers import wait_until

# Short words and numbers that stand on more than one line.
BROKEN_WORDS = r"""() => {
  const broken = [];
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    for (const word of walker.currentNode.data.matchAll(/(?<![^ ])[\w:.%−\u00a0]{2,14}(?![^ ,])/g)) {
      const range = new Range();
      range.setStart(walker.currentNode, word.index);
      range.setEnd(walker.currentNode, word.index + word[0].length);
      const tops = [...range.getClientRects()].filter((box) => box.width).map((box) => box.top);
      if (new Set(tops).size > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


def shows(page, selector, text):
    page.locator(selector, has_text=text).first.wait_for()


def is_playing(page):
    return page.evaluate("document.querySelector('audio')?.paused === false")


def played_time(page):
    return page.evaluate("document.querySelector('audio')?.currentTime ?? 0")


def listed_labels(page):
    return page.locator("#episodes .chip").all_inner_texts()


def go_back(page, title):
    """Playwright's own way would wait for a load, which a page from the browser's cache does not have."""
    page.evaluate("setTimeout(() => history.back())")
    page.wait_for_timeout(500)
    wait_until(lambda: page.evaluate("document.title") == title)


def tab_to(page, text):
    """Move the focus to a control by keyboard alone."""
    for _ in range(80):
        if page.evaluate(
            "(text) => document.activeElement.matches('main *') && document.activeElement.innerText.includes(text)",
            text,
        ):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab does not reach {text}")


def check_accessible(page):
    """On a desktop and on a small phone, axe finds nothing, nothing sticks out, and no word is broken."""
    axe = Path(os.environ.get("EMEME_AXE", "missing"))
    need("axe.min.js of axe-core, named by EMEME_AXE", axe.is_file())
    page.evaluate(f"() => {{ {axe.read_text('utf-8')} }}")
    for width in (320, 1280):
        page.set_viewport_size({"width": width, "height": 700})
        found = page.evaluate("async () => (await axe.run({ preload: false })).violations")
        assert [(each["id"], each["nodes"][0]["html"]) for each in found] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width and page.evaluate(BROKEN_WORDS) == []
