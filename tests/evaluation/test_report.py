from xml.etree import ElementTree

from tests.helpers import recipe


def test_the_report_in_a_browser(own_corpus, tmp_path, chromium):
    label = "_<img src=x onerror=document.title='ran'>$x^$怒"
    own_corpus.write_text(own_corpus.read_text().replace(",anger,", f",{label},"))
    options = (
        "--units",
        "episode fixed1 utterance",
        "--feats",
        "is09",
        "--models",
        "nb linear",
        "--norm",
        "train speaker",
    )
    said = recipe("custom", tmp_path, "--corpus", own_corpus, "--protocol", "spliced", *options, "--stop-stage", 6)
    assert "Glyph" not in said
    with chromium.new_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "exp/report.html").as_uri())
        assert len(requests) == 1 and page.locator("img, script, audio").count() == 0
        assert page.locator("h3").first.inner_text() == "What leads for each unit"
        assert "chance (p" in page.locator("table").first.inner_text() and label in page.inner_text("body")
        marks = set(page.locator("table mark").all_inner_texts())
        assert {"[oracle]", "[test-normalised (speaker)]"} <= marks
        assert page.locator("[id*=spans] > path").count() > 20 and page.locator("[id*=system] use").count() == 8
        assert page.locator("svg text").all_text_contents().count(label) == 3  # in each timeline's legend
        ids = page.eval_on_selector_all("[id]", "elements => elements.map(element => element.id)")
        assert len(ids) == len(set(ids))
        for scheme, ink in (("light", "rgb(0, 0, 0)"), ("dark", "rgb(255, 255, 255)")):
            page.emulate_media(color_scheme=scheme)
            assert set(page.eval_on_selector_all("svg text", "all => all.map(e => getComputedStyle(e).fill)")) == {ink}
        page.locator("summary").last.click()
        assert page.locator("details").last.get_by_text("Recall per speaker").is_visible()
        for width in (1400, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
    drawn = [ElementTree.parse(path) for path in (tmp_path / "exp/figures/spliced").glob("*.svg")]
    assert len(drawn) == 7 and not any(figure.findall(".//{*}img") for figure in drawn)

    report = (tmp_path / "exp/report.html").read_bytes()
    (tmp_path / "exp/report.html").unlink()
    recipe("custom", tmp_path, "--stage", 6, "--stop-stage", 6)
    assert (tmp_path / "exp/report.html").read_bytes() == report
