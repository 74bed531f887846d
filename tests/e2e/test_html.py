"""The HTML report in headless Chromium."""
import base64
import itertools
import json
import re

import pytest
from selenium.webdriver import ActionChains, Keys

from conftest import LAB, LAB_TRUTH, decoded, report, run
from html_support import Page, start_chromium, write_all_to_all, write_pause
from report_support import HEALTHY, HOSTILE, STORM, hostile_arguments, write_many_streams

STREAMS = "#capture-streams"


@pytest.fixture(scope="module")
def chromium():
    driver = start_chromium()
    yield driver
    driver.quit()


@pytest.fixture
def open_report(chromium, tmp_path):
    """Opens the report of a command line. Afterwards, its pages must have been quiet."""
    addresses = []
    chromium.get_log("performance")

    def open_it(*arguments, **device):
        file = tmp_path / f"{len(addresses)}.html"
        addresses.append(file.as_uri())
        page = Page(chromium)
        page.text = run(*arguments, "--html", file).stdout
        page.size = file.stat().st_size
        page.emulate(**device)
        chromium.get(file.as_uri())
        return page

    yield open_it
    assert chromium.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in chromium.get_log("performance")]
    requests = {event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"}
    assert {url for url in requests if not url.startswith("data:")} == set(addresses)


def lossy_cluster(folder, hosts):
    """The arguments for all-to-all traffic with loss towards 10.0.0.7, which is called gpu07."""
    policy = folder / "names.toml"
    policy.write_text("[hosts]\n'10.0.0.7' = 'gpu07'\n")
    return [write_all_to_all(folder / "cluster.pcap", hosts, lossy=7), "--policy", policy]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    return lossy_cluster(tmp_path_factory.mktemp("cluster"), 12)


@pytest.fixture(scope="module")
def paused(tmp_path_factory):
    return [write_pause(tmp_path_factory.mktemp("pause") / "pause.pcap"), "--link-speed", "100G"]


def opening(page):
    return page.script("return [...document.querySelector('.verdict').children]"
                       ".map(line => line.textContent)")


def chosen_stream(page):
    return page.texts(".charts option:checked")[0]


def marks(page):
    """How many points each series of the stream's chart has."""
    return page.script("""return Object.fromEntries([...drawnCharts.values()][0].plots
        .find((plot) => plot.figure.dataset.chart === 'streams')
        .series.map((series) => [series.label, series.shown.length]))""")


def test_the_page_opens_as_the_text_report_does_and_findings_name_their_culprit(open_report,
                                                                                cluster):
    for arguments in ([HEALTHY], [STORM, HEALTHY], cluster):
        page = open_report(*arguments)
        assert [line.replace("`", "") for line in opening(page)] == (
            page.text.replace("`", "").splitlines()[:5])
        assert page.box(".verdict")["top"] < 80
    assert "gpu07 (10.0.0.7)" in page.texts(".finding .culprit")[0]


def test_pauses_stand_under_the_goodput_that_they_stop(open_report, paused):
    page = open_report(*paused)
    assert page.texts(".charts figcaption b")[:2] == ["Goodput", "Pauses"]
    assert page.shown_time() == pytest.approx([0, 0.015], abs=1e-4)
    for seconds, stopped in [(0.0047, False), (0.0053, True), (0.0097, True), (0.0103, False)]:
        lane = page.pixel("pauses", *page.place("pauses", seconds, height=0.8))
        band = page.pixel("traffic", *page.place("traffic", seconds, height=0.03))
        assert (lane[3] > 200, band[3] > 30) == (stopped, stopped)
    swatch = page.find("figure[data-chart=pauses] .swatch")
    assert swatch.value_of_css_property("background-color") == "rgba({}, {}, {}, 1)".format(
        *page.pixel("pauses", *page.place("pauses", 0.0073, height=0.8)))
    assert page.hover(*page.place("traffic", 0.007))[1:3] == [
        "new data: 0 b/s", "paused 100% of the time: priority 3 by 02:00:00:00:00:02 (10.0.0.2)"]
    assert page.hover(*page.place("pauses", 0.007, height=0.8))[2] == "paused for 5 ms"
    rate = re.fullmatch(r"new data: (\d+) Mb/s", page.hover(*page.place("traffic", 0.002))[1])
    assert int(rate[1]) == pytest.approx(800, rel=0.15)

    page.find("#capture-pauses td a").click()
    assert page.shown_time() == pytest.approx([0.005, 0.010], abs=0.0006)
    assert page.in_sight("figure[data-chart=pauses]")


def test_every_stream_of_a_cluster_has_a_chart_of_its_packets(open_report, tmp_path):
    page = open_report(*lossy_cluster(tmp_path, 33))
    assert page.size < 1_500_000
    assert len(page.texts(f"{STREAMS} a.to-chart")) == 33 * 32
    traces = json.loads(page.texts("script[data-chart=streams]")[0])["traces"].values()
    assert sorted(len(trace["columns"][0]) for trace in traces) == [5] * 1024 + [8] * 32

    page.search("10.0.0.31 10.0.0.29 qp 287")
    page.find("nav input").send_keys(Keys.ENTER)
    assert re.fullmatch(r"Stream \d+: 10.0.0.(31|29) → 10.0.0.(29|31), .*", chosen_stream(page))
    assert marks(page) == {"data": 3, "ACK": 2}
    assert page.in_sight("figure[data-chart=streams]")


def test_a_stream_that_has_no_row_is_found_and_charted(open_report, tmp_path):
    page = open_report(write_many_streams(tmp_path / "many.pcap", 5000))
    assert page.size < 1_500_000
    page.search("0x1389", f"{STREAMS} input")
    assert page.rows(STREAMS) == []
    page.find(f"{STREAMS} .results a").click()
    assert chosen_stream(page) == "Stream 4999: 10.0.0.1 → 10.0.0.2, QP 0x001389"
    assert page.hover(*page.place("streams", 0.004999, 1))[1] == "first and last packet: 1 packet"


def test_a_finding_leads_to_its_span_and_a_drag_zooms_further(open_report):
    entry = report(STORM)
    finding = entry["findings"][0]
    page = open_report(STORM)
    assert page.shown_time() == pytest.approx([0, entry["duration_s"]])
    assert (marks(page)["resent"], marks(page)["NAK"]) == (
        entry["totals"]["retransmitted_packets"], entry["totals"]["sequence_naks"])

    page.find(".finding h4").click()
    start, end = page.shown_time()
    assert start <= finding["first_time_s"] and finding["last_time_s"] <= end
    assert end - start < 1.3 * (finding["last_time_s"] - finding["first_time_s"])
    assert page.texts(".selected .filter") == [finding["filter"]]

    plot = page.find(".frame")
    ActionChains(page.driver, 0).click_and_hold(plot).move_by_offset(100, 0).release().perform()
    inner_start, inner_end = page.shown_time()
    assert start < inner_start < inner_end < end

    ActionChains(page.driver, 0).double_click(plot).perform()
    assert page.shown_time() == pytest.approx([0, entry["duration_s"]])


def test_the_contents_list_every_section_and_rows_lead_to_charts_and_back(open_report, cluster):
    page = open_report(*cluster)
    assert page.script("return [...document.querySelectorAll('nav a')].map(a => a.hash)") == (
        page.script("return [...document.querySelectorAll('section[id]')].map(s => '#' + s.id)"))
    page.driver.find_element("link text", "Hosts").click()
    assert page.in_sight("#capture-hosts")
    page.search("gpu07", "#capture-hosts input")
    page.find("#capture-hosts tr:not([hidden]) a").click()
    assert "→ gpu07 (10.0.0.7)" in chosen_stream(page)
    assert marks(page) == {"data": 3, "ACK": 2, "resent": 2, "NAK": 1}
    assert page.in_sight("figure[data-chart=streams]")
    page.find(".back").click()
    assert page.in_sight("#capture-hosts tr.selected")


def test_a_fleet_leads_from_its_worst_host_to_that_capture_and_back(open_report, tmp_path):
    # More captures are faulty than a page tells in full.
    others = [write_all_to_all(tmp_path / f"{n}.pcap", 2, lossy=1) for n in range(25)]
    page = open_report(*others, write_all_to_all(tmp_path / "rack.pcap", 9, lossy=7), HEALTHY)
    assert len(page.texts("details.capture")) == 24
    page.find("#fleet-hosts").find_element("link text", "10.0.0.7").click()
    assert "rack.pcap" in page.texts("details[open] > summary")[0]
    assert page.in_sight("details[open] .verdict") and page.texts("details[open] canvas")
    page.find("details[open] .up").click()
    assert page.in_sight("tr:target") and page.texts("tr:target a") == ["10.0.0.7"]

    page.search("10.0.0.9 10.0.0.8")
    page.find("nav input").send_keys(Keys.ENTER)
    assert page.in_sight("details[open] figure[data-chart=streams]")


def test_hover_names_the_mark_with_its_value_and_frame(open_report):
    page = open_report(STORM)
    nak = [frame for frame in decoded(STORM) if frame.get("rdma.aeth.syndrome") == 0x60][-1]
    psn = nak["rdma.analysis.relative_psn"]
    seconds = page.script("""return [...drawnCharts.values()][0].plots[1].series
        .find((series) => series.label === 'NAK').points.at(-1)[0] / 1e9""")
    when, *what = page.hover(*page.place("streams", seconds, psn))
    assert re.fullmatch(rf"{seconds:.6f} s, \d\d:\d\d:\d\d\.\d{{6}} UTC", when)
    assert what == [f"NAK: PSN {psn}", f"frame {nak['frame']}"]
    rates = page.hover(*page.place("traffic", 0.045))[1:3]
    assert [re.sub(r"[\d.]+ [kM]?b/s", "RATE", line) for line in rates] == [
        "new data: RATE", "resent: RATE"]
    assert page.hover(5, 5) == []


@pytest.mark.parametrize("name, state, bad_crcs", [
    ("crc-reorder.receiver", "closed", 0), ("crc-error.sender", "terminated", 1),
    ("reject.sender", "rejected", 0), ("terminate-write.sender", "terminated", 0),
    ("terminate-no-buffer.receiver", "terminated", 0)])
def test_summary_tables_and_charts_agree_on_iwarp(open_report, name, state, bad_crcs):
    file = f"siw-{name}.pcap"
    entry = report(LAB / file)
    (stream,) = entry["streams"]
    # At the sender, nothing is out of order, so all that tshark flags there was resent.
    scenario = "siw-" + name.split(".")[0]
    by_tshark = LAB_TRUTH[scenario]["files"][f"{scenario}.sender.pcap"]["tshark"].values()
    resent = sum(side.get("tcp.analysis." + flag, 0)
                 for side in by_tshark for flag in ("retransmission", "out_of_order"))
    page = open_report(LAB / file)
    (row,), (connection,) = page.rows(STREAMS), page.rows("#capture-iwarp-connections")
    traffic = json.loads(page.texts("script[data-chart=traffic]")[0])
    summary = " ".join(page.texts(".verdict, .overview"))

    assert (connection["State"], connection["Bad CRCs"]) == (state, str(bad_crcs))
    assert ("and 1 bad" in summary) == (bad_crcs == 1)
    assert int(row["Resent"]) == int(connection["Resent"]) == marks(page).get("resent", 0) == resent
    assert (f"TCP resent {resent} segments" in summary) == (resent > 0)
    assert sum(map(int, re.findall(r"TCP resent (\d+)", "".join(page.texts(".finding"))))) == resent
    assert sum(traffic["newBytes"]) == stream["payload_bytes"]
    assert ("ACK latency" in page.texts("figcaption b")) == (row["ACK median"] != "-")
    segments = sum(count for kind, count in marks(page).items() if "ACK" not in kind)
    assert segments == int(row["Packets"])
    for fault in [each for each in entry["findings"] if each["severity"] == "error"][:1]:
        lines = page.hover(*page.place("findings", fault["first_time_s"], height=0.3))
        assert lines[1] == f"{fault['rule']} (finding 0)" and lines[2].startswith("error")
    prose = " ".join(page.texts(".verdict, .overview, .charts figure, td, h3"))
    assert not re.search(r"no resend|NAK|PSN|RoCE|\bQP", prose)


def test_a_zero_window_is_a_mark_of_its_own(open_report, tmp_path):
    data = bytearray((LAB / "siw-ib-write-bw.sender.pcap").read_bytes())
    at, acks = 24, []
    while at < len(data):
        length = int.from_bytes(data[at + 8:at + 12], "little")
        # With its timestamps, a bare ACK has 66 bytes.
        acks += [at + 16] if length == 66 else []
        at += 16 + length
    window = acks[len(acks) // 2] + 48
    data[window:window + 2] = bytes(2)
    (tmp_path / "closed.pcap").write_bytes(data)
    page = open_report(tmp_path / "closed.pcap")
    assert "zero TCP window 1 time" in "".join(page.texts(".finding"))
    assert marks(page)["zero window"] == 1


def test_search_covers_names_addresses_and_qps_in_either_base(open_report, cluster):
    page = open_report(*cluster)

    def pairs(query):
        page.search(query)
        return {(row["From"], row["To"]) for row in page.rows(STREAMS)}

    assert len(pairs("GPU07")) == 22 and pairs("gpu0") == pairs("10.0.0.7") == pairs("gpu07")
    assert any("packet-loss" in line for line in page.texts("nav + .results a"))
    # Not 10.0.0.10 to 10.0.0.12 as well.
    assert len(pairs("10.0.0.1")) == 22
    # The QP that each peer has for host 11.
    by_qp = pairs("0x00010b")
    assert len(by_qp) == 22 and all("10.0.0.11" in pair for pair in by_qp)
    assert pairs("0x10B") == pairs("10b") == pairs("267") == pairs("qp 267") == by_qp
    # There is a stream 100, and no such QP.
    assert len(pairs("100")) == 1 and pairs("qp 100") == set()
    assert pairs("0x999") == set() and page.texts("nav + .results li") == ["Nothing matches."]


def test_columns_sort_by_value_across_units(open_report):
    page = open_report(LAB / "rc-12qp-bidir.sender.pcap")
    heading = page.driver.find_element("xpath", "//section[h3='Streams']//button[.='Goodput']")
    for ascending in (["-", "999 ns", "1.2 µs", "< 640 µs", "≥ 67.1 ms", "4.29 s", "1,200 s"],
                      ["-", "0 B", "512 B", "4.1 kB", "999 kB", "1 MB", "1.5 GB"],
                      ["-", "900 b/s", "41.4 kb/s", "6.17 Mb/s", "97.2 Gb/s", "100 Gb/s", "1 Tb/s"],
                      ["-", "0", "9", "10", "999", "1,000", "20,000"],
                      ["-", "<0.01%", "0.42%", "5%", "31% idle", "62% timeouts", "100%"],
                      ["-", "0x9", "0xa", "0x10", "0x00001f → 0x2", "0xa0", "0x100"]):
        page.script("""const [heading, cells] = arguments;
            [...heading.closest('table').tBodies[0].rows].forEach((row, index) => row.cells[
                heading.parentElement.cellIndex].textContent = cells[3 * index % cells.length]);
            """, heading, ascending)
        for order in (ascending[:0:-1], ascending[1:]):
            heading.send_keys(Keys.ENTER)
            column = (row["Goodput"] for row in page.rows(STREAMS))
            assert [cell for cell, _ in itertools.groupby(column)] == order + ["-"]


def test_a_bad_host_is_a_stripe_in_the_heat_map(open_report, cluster):
    page = open_report(*cluster)
    assert page.texts(".heat-maps figcaption b") == ["Bytes", "Loss", "Waiting"]
    maps = page.script("""document.querySelector('.heat-maps').scrollIntoView();
        return [...document.querySelectorAll('.heat-maps svg')].map((map) =>
            [...map.querySelectorAll('.cell:not([fill*=grey])')].map((cell) => {
              const {x, y, width} = cell.getBoundingClientRect();
              return [x + width / 2, y + width / 2];
            }))""")
    assert [(len({x for x, _ in cells}), len({y for _, y in cells})) for cells in maps] == [
        (12, 12), (1, 11), (1, 11)]
    assert set(page.texts(".heat-maps .blamed")) == {"gpu07"}
    # Five packets of data, and two ACKs of the opposite stream.
    assert page.hover(*maps[1][2])[:3] == [
        "10.0.0.3 → gpu07 (10.0.0.7)", "Bytes: 5.29 kB", "Loss: 14.3%, 1 in 7 packets"]
    page.find(".heat-maps svg").send_keys(Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.RIGHT, Keys.ENTER)
    assert "10.0.0.2 → 10.0.0.3" in chosen_stream(page)


def test_a_phone_needs_no_sideways_scrolling_and_works_by_touch(open_report, cluster, paused):
    for arguments in (cluster, paused):
        page = open_report(*arguments, phone=True)
        assert page.script("return [innerWidth, document.documentElement.scrollWidth]") == [390] * 2
    assert min(page.box(".toolbar button")[side] for side in ("width", "height")) >= 40

    page.script("document.querySelector('.toolbar').scrollIntoView()")
    page.touch(page.place("traffic", 0.002))
    assert page.tooltip()[1].startswith("new data: ")
    assert 0 <= page.box("#tooltip")["left"] and page.box("#tooltip")["right"] <= 390
    page.touch(*(page.place("traffic", seconds) for seconds in (0.004, 0.006, 0.008, 0.011)))
    assert page.shown_time() == pytest.approx([0.004, 0.011], abs=2e-4)

    x, y = page.place("traffic", 0.007)
    before = page.script("return scrollY")
    page.touch((x, y), (x, y + 40), (x, y + 80))
    assert page.script("return scrollY") < before
    assert page.shown_time() == pytest.approx([0.004, 0.011], abs=2e-4)


def test_the_keyboard_alone_reaches_a_finding_and_reads_its_chart(open_report):
    page = open_report(STORM)
    whole = page.shown_time()
    for _ in range(30):
        page.press(Keys.TAB)
        if page.texts(".when:focus-visible"):
            break
    page.press(Keys.ENTER)
    start, end = page.shown_time()
    assert end < whole[1] and page.texts(".finding.selected .when")

    page.press(Keys.TAB, Keys.TAB, Keys.RIGHT, Keys.RIGHT)
    second_packet = [frame["frame"] for frame in decoded(STORM) if "rdma.stream" in frame][1]
    assert page.tooltip()[1:] == ["data: PSN 1", f"frame {second_packet}"]
    page.press(Keys.ESCAPE)
    assert page.tooltip() == []
    page.press("+")
    assert page.shown_time()[1] - page.shown_time()[0] == pytest.approx((end - start) / 3)
    page.press("0")
    assert page.shown_time() == whole


def test_text_and_charts_follow_dark_mode_and_print_light(open_report, paused):
    page = open_report(*paused)

    def look(**device):
        """The brightness of the page, of its text, and of the pause in its chart."""
        page.emulate(**device)
        page.settle()
        body = page.find("body")
        colours = [list(map(int, re.findall(r"\d+", body.value_of_css_property(name))))
                   for name in ("background-color", "color")]
        colours.append(page.pixel("pauses", *page.place("pauses", 0.0073, height=0.8)))
        return [sum(colour[:3]) / 3 for colour in colours]

    light, dark = look(), look(scheme="dark")
    assert light[0] > 240 and light[1] < 60 and light[2] < 150
    assert dark[0] < 40 and dark[1] > 200 and dark[2] > 170
    assert look(scheme="dark", media="print") == light
    assert not any(page.find(each).is_displayed() for each in ("nav", ".toolbar button", ".top"))
    assert page.box(".plot canvas")["width"] <= 680


def test_a_fleet_prints_the_charts_of_its_folded_captures(open_report):
    pdf = base64.b64decode(open_report(STORM, HEALTHY).driver.print_page())
    # Each has at least three charts.
    assert pdf.count(b"/Subtype /Image") >= 6


def test_names_stay_text(open_report, tmp_path):
    arguments = hostile_arguments(tmp_path)
    page = open_report(*arguments, HEALTHY, "missing.pcap")
    link = page.find("#fleet-captures td a")
    assert link.text == str(arguments[0])
    link.click()
    assert HOSTILE in page.find(".subject").text and HOSTILE in chosen_stream(page)
    page.search("script", "details[open] nav input")
    assert HOSTILE in page.texts("details[open] .results a")[-1]
    assert all('&"' not in bold for bold in page.texts("b"))
    assert len(page.texts("script:not([data-chart])")) == 2


def test_storage_latency_is_coloured_by_who_held_the_command(open_report):
    for name, holder in (("few-slow", "target"), ("network-delay", "network")):
        capture = LAB.parents[1] / "storage" / "captures" / f"nvme-{name}.target.pcap.gz"
        rows = json.loads(run("commands", capture, "--format", "json").stdout)["commands"]
        slowest = max(rows, key=lambda row: row["latency_s"] or 0)
        page = open_report(capture)
        tip = " ".join(page.hover(*page.place("storage", slowest["time_s"],
                                              slowest["latency_s"] * 1e9)))
        assert f"held by the {holder}" in tip and f"frame {slowest['first_frame']}" in tip
