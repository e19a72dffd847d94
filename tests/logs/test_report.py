"""The page, in a real browser with no network."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.daemon_rig import Rig
from monitor.demo.show import MODEL
from monitor.demo.simulator import CONFIG, write_csv
from monitor.ground.logs import text
from monitor.model import load_model
from tests.logs.conftest import SETTINGS, flight, onwing

expect.set_options(timeout=60_000)


@pytest.fixture
def view(tmp_path):
    """Makes a report and opens it. The page must raise no error and ask for nothing."""
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, trouble = browser.new_page(offline=True), []
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda asked: asked.is_navigation_request() or trouble.append(asked))

        def view(*arguments, status=0):
            result = onwing("report", "-o", tmp_path / "report.html", *arguments)
            assert result.exit_code == status, result.stderr
            page.goto((tmp_path / "report.html").as_uri())
            return page

        yield view
        browser.close()
    assert not trouble


def charts(section):
    section.scroll_into_view_if_needed()
    expect(section.locator("svg").first).to_be_visible()
    return section


def test_a_report_from_logs(fleet, view):
    page = view(*fleet.options, fleet.logs)
    expect(page.locator("#verdict")).to_contain_text("on 2 assets")
    names = page.locator("#fleet thead th").all_inner_texts()
    row = page.locator("#fleet tbody tr", has_text="left").locator("th, td").all_inner_texts()
    assert 8 < float(row[names.index("EGT\ndegC")]) < 28  # +28 for about half of the flight

    alert = page.locator(".alert", has_text="left").first
    alert.evaluate("details => details.open = true")
    expect(alert.locator(".diagnosis th").first).to_have_text("turbine damage")
    deviation = charts(alert).locator("figure", has_text="observed less expected, degC").first
    expect(deviation.locator(".band")).not_to_have_count(0)
    for words in ("onset", "raised", "threshold"):
        expect(alert.locator("svg text", has_text=words).first).to_be_visible()
    box = deviation.bounding_box()
    deviation.hover(position={"x": box["width"] * 0.6, "y": 60})
    assert 15 < float(page.locator("#tip").inner_text().split("deviation: ")[1]) < 40

    trend = charts(page.locator("#trends details", has_text="left"))
    expect(trend.locator("figure", has_text="EGT").locator("circle")).to_have_count(3)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_odd_names_bad_logs_and_unwatched_assets_are_shown_as_they_are(fleet, view, tmp_path):
    name, logs = "</script><b>x</b>{{1}}", tmp_path / "logs"
    logs.mkdir()
    hot = flight(0, name)
    hot.values[800:830, SETTINGS.names.index("EGT")] = 1100
    hot.values[840] = np.inf
    write_csv(hot, SETTINGS, logs / "<i>hot.csv")
    write_csv(flight(0, "parked", 40), SETTINGS, logs / "parked.csv")
    (logs / "<u>empty.csv").touch()
    page = view(*fleet.options, logs, status=1)
    alert = page.locator(".alert", has_text="warning").first
    expect(alert.locator("summary b")).to_have_text(name)
    expect(charts(alert).locator("svg text", has_text="limit 1,000")).to_be_visible()
    expect(page.locator(".problem")).to_contain_text(["<u>empty.csv: the file is empty", "parked"])


def test_a_report_from_the_journal_marks_a_reset(view, tmp_path):
    with Rig(tmp_path / "wing", CONFIG, load_model(MODEL, SETTINGS)) as rig:
        rig.start()
        with rig.publisher() as publisher:
            for day, fault in enumerate((None, "EGT probe bias", None)):
                publisher.send_rows(flight(day, "left", fault=fault, onset=700), SETTINGS)
                publisher.flush()
                if fault:
                    reset = onwing("reset", "-c", rig.path, "--reason", "new probe", "left")
                    assert reset.exit_code == 0
        rig.stop()
    page = view("-c", rig.path)
    expect(page.locator("#verdict")).to_have_text("1 alert, now cleared")
    expect(charts(page.locator(".alert").first).locator("figcaption b").first).to_have_text("EGT")
    expect(page.locator("#trends summary")).to_contain_text("new probe")
    trend = charts(page.locator("#trends details")).locator("figure", has_text="EGT")
    before, after = (dot.bounding_box()["x"] for dot in trend.locator("circle").all()[1:])
    assert before < trend.locator(".reset").bounding_box()["x"] < after


def test_the_page_is_the_same_for_any_workers_and_sheets(fleet, tmp_path, monkeypatch):
    pages = []
    for jobs in (1, 2):
        onwing("report", *fleet.options, "-j", jobs, "-o", tmp_path / "report.html", fleet.logs)
        pages.append((tmp_path / "report.html").read_text())
        monkeypatch.setattr(text, "SHEET_CHARACTERS", 9000)
    assert pages[0].splitlines() == pages[1].splitlines()


def test_a_hundred_flights_make_a_small_page(fleet, tmp_path):
    for day in range(100):
        block = replace(flight(day, "left", 400), labels=None)
        write_csv(block, SETTINGS, tmp_path / f"{day}.csv")
    onwing("report", *fleet.options, "-o", tmp_path / "report.html", tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "100 flights" in page and len(page) < 500_000
