"""The HTML report in headless Chromium."""
import base64
import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.ui import WebDriverWait

from conftest import LAB, report, run
from report_support import (HEALTHY, HOSTILE, PCAP_HEADER, STORM, hostile_arguments, pcap_record,
                            send_record)

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--window-size=1400,1000"]


@pytest.fixture(scope="module")
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    driver.get("about:blank")
    yield driver
    driver.quit()


@pytest.fixture
def open_report(chromium, tmp_path):
    """Opens the report of a command line. Afterwards, the page must have been quiet."""
    page = tmp_path / "report.html"

    def open_it(*arguments):
        run(*arguments, "--html", page)
        chromium.get_log("performance")
        chromium.get(page.as_uri())
        return chromium

    yield open_it
    assert chromium.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in chromium.get_log("performance")]
    requests = {event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"}
    assert {url for url in requests if not url.startswith("data:")} == {page.as_uri()}


def find(page, selector):
    return page.find_element("css selector", selector)


def texts(page, selector):
    return page.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)


def shown_time(page):
    """The one time axis that all charts share."""
    ranges = page.execute_script(
        "return [...drawnCharts.values()][0].plots.map(plot => plot.graph.xAxisRange())")
    assert len(ranges) >= 2 and all(each == ranges[0] for each in ranges)
    return ranges[0]


def test_a_click_zooms_to_a_finding_and_a_drag_zooms_further(open_report):
    entry = report(STORM)
    finding = entry["findings"][0]
    page = open_report(STORM)
    assert shown_time(page) == pytest.approx([0, entry["duration_s"]])

    find(page, ".finding h4").click()
    start, end = shown_time(page)
    assert start <= finding["first_time_s"] and finding["last_time_s"] <= end
    assert end - start < 1.3 * (finding["last_time_s"] - finding["first_time_s"])
    assert texts(page, ".selected .filter") == [finding["filter"]]

    plot = find(page, ".plot")
    ActionChains(page, 0).click_and_hold(plot).move_by_offset(100, 0).release().perform()
    inner_start, inner_end = shown_time(page)
    assert start < inner_start < inner_end < end

    ActionChains(page, 0).double_click(plot).perform()
    assert shown_time(page) == pytest.approx([0, entry["duration_s"]])


def test_the_charts_hold_what_the_totals_count(open_report):
    totals = report(STORM)["totals"]
    points = json.loads(texts(open_report(STORM), ".charts script")[0])["streams"][0]["points"]
    kinds = points[2::4]
    assert kinds.count(2) == totals["retransmitted_packets"]
    assert kinds.count(3) == totals["sequence_naks"]


def test_charts_reach_the_paper(open_report):
    assert b"/Subtype /Image" in base64.b64decode(open_report(STORM).print_page())


def test_streams_sort_by_value_and_can_be_searched(open_report):
    capture = LAB / "rc-12qp-bidir.sender.pcap"
    streams = report(capture)["streams"]
    page = open_report(capture)
    section = page.find_element("xpath", "//section[h3='Streams']")

    def shown_streams():
        return [streams[int(text)] for text in page.execute_script(
            "return [...arguments[0].querySelectorAll('tbody tr:not([hidden])')]"
            ".map(row => row.cells[0].textContent)", section)]

    for descending in (True, False):
        section.find_element("xpath", ".//button[.='Goodput']").click()
        rates = [float(f"{stream['goodput_bps']:.3g}") for stream in shown_streams()]
        assert len(set(rates)) > 5 and rates == sorted(rates, reverse=descending)

    queue_pair = streams[5]["dst_qp"]
    find(section, "input").send_keys(f"{queue_pair:#08x}")
    assert {stream["id"] for stream in shown_streams()} == {
        stream["id"] for stream in streams if queue_pair in (stream["src_qp"], stream["dst_qp"])}


def test_names_stay_text_and_a_batch_opens_capture_by_capture(open_report, tmp_path):
    arguments = hostile_arguments(tmp_path)
    page = open_report(*arguments, HEALTHY, "missing.pcap")
    link = find(page, "td a")
    assert link.text == str(arguments[0])
    link.click()
    WebDriverWait(page, 20).until(lambda _: find(page, "details[open] canvas"))
    assert HOSTILE in find(page, ".subject").text
    assert HOSTILE in texts(page, "option")[0]
    assert len(texts(page, "main script")) == 2 and texts(page, "td b, h1 b, summary b, p b") == []


def test_pauses_are_charted_by_priority_and_colours_follow_the_system(open_report, tmp_path):
    pause = bytes.fromhex("0180c2000001 020000000002 8808 0101 0008" + "0000" * 3 + "ffff"
                          + "0000" * 4).ljust(60, b"\0")
    capture = tmp_path / "stall.pcap"
    capture.write_bytes(PCAP_HEADER + b"".join(send_record(n * 10_000, 18, n) for n in range(500))
                        + b"".join(pcap_record(n * 200_000, pause) for n in range(25, 1000)))
    page = open_report(capture, "--link-speed", "100G")
    assert texts(page, ".legend")[-1] == "●priority 3"

    def colours(scheme):
        page.execute_cdp_cmd("Emulation.setEmulatedMedia",
                             {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        return find(page, "body").value_of_css_property("background-color")

    assert colours("dark") != colours("light")
