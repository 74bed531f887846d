"""A page in Chromium as a reader uses it, and captures whose charts are known beforehand."""
import os
import shutil
import struct

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service

from report_support import PCAP_HEADER, pcap_record

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--window-size=1400,1000"]


def start_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    driver.get("about:blank")
    return driver


class Page:
    def __init__(self, driver):
        self.driver = driver
        self.script = driver.execute_script

    def emulate(self, phone=False, scheme="light", media=""):
        send = self.driver.execute_cdp_cmd
        send("Emulation.setDeviceMetricsOverride", {
            "width": 390 if phone else 1400, "height": 844, "deviceScaleFactor": 1,
            "mobile": phone})
        send("Emulation.setTouchEmulationEnabled", {"enabled": phone})
        send("Emulation.setEmulatedMedia",
             {"media": media, "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def settle(self):
        """Waits for the events that come with the next frame."""
        self.driver.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        return self.script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def rows(self, section):
        """The rows that are shown, as dictionaries by heading."""
        headings, *rows = self.script(
            "return [...document.querySelectorAll(arguments[0] + ' tr:not([hidden])')]"
            ".map(row => [...row.cells].map(cell => cell.textContent))", section)
        return [dict(zip(headings, row)) for row in rows]

    def box(self, selector):
        return self.script(
            "return document.querySelector(arguments[0]).getBoundingClientRect()", selector)

    def in_sight(self, selector):
        box = self.box(selector)
        return box["height"] > 0 and -1 <= box["top"] < self.script("return innerHeight") - 10

    def search(self, query, box="nav input"):
        self.script("const [box, query] = arguments; box.value = query;"
                    "box.dispatchEvent(new Event('input'))", self.find(box), query)

    def press(self, *keys):
        ActionChains(self.driver, 0).send_keys(*keys).perform()

    def shown_time(self):
        """In seconds. All charts must show the same time at the same place."""
        axes = self.script("return [...drawnCharts.values()][0].plots.map(({graph}) =>"
                           "[...graph.xAxisRange(), graph.getArea().x, graph.getArea().w])")
        assert len(axes) >= 2 and all(each == axes[0] for each in axes)
        return [time / 1e9 for time in axes[0][:2]]

    def place(self, chart, seconds, value=None, height=0.5):
        """Where dygraphs has put that time and value, in the viewport."""
        return self.script("""
            const [name, time, value, height] = arguments;
            const {graph, area} = [...drawnCharts.values()][0].plots.find(
                (plot) => plot.figure.dataset.chart === name);
            area.scrollIntoView({block: 'nearest'});
            const {left, top} = area.getBoundingClientRect();
            return [left + graph.toDomXCoord(time),
                    top + (value === null ? height * graph.getArea().h : graph.toDomYCoord(value))];
            """, chart, seconds * 1e9, value, height)

    def tooltip(self):
        return self.texts("#tooltip:not([hidden]) div")

    def hover(self, x, y):
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent",
                                    {"type": "mouseMoved", "x": x, "y": y})
        return self.tooltip()

    def touch(self, *path):
        """One place is a tap, and more are a swipe."""
        for kind, places in [("touchStart", path[:1]), *(("touchMove", [at]) for at in path[1:]),
                             ("touchEnd", [])]:
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {
                "type": kind, "touchPoints": [{"x": x, "y": y} for x, y in places]})
        self.settle()

    def pixel(self, chart, x, y):
        """Red, green, blue and opacity of the chart's canvas at that place in the viewport."""
        return self.script("""
            const [name, x, y] = arguments;
            const canvas = document.querySelector(`figure[data-chart=${name}] canvas`);
            const {left, top} = canvas.getBoundingClientRect();
            const copy = new OffscreenCanvas(1, 1).getContext('2d');
            copy.drawImage(canvas, Math.round(left - x), Math.round(top - y));
            return [...copy.getImageData(0, 0, 1, 1).data];""", chart, x, y)


def rc_record(nanoseconds, src, dst, queue_pair, psn, syndrome=None):
    """From 10.0.0.SRC to 10.0.0.DST: a SEND Only of 1,000 bytes, cut short, or its response."""
    is_send = syndrome is None
    transport = struct.pack(">BBHII", 4 if is_send else 17, 0, 0xFFFF, queue_pair,
                            psn | is_send << 31)
    if not is_send:
        transport += struct.pack(">I", syndrome << 24)
    length = len(transport) + 4 + (1000 if is_send else 0)
    ip = struct.pack(">BBHHHBBH8B", 0x45, 0x6A, 28 + length, nanoseconds // 1000 & 0xFFFF, 0x4000,
                     64, 17, 0, 10, 0, 0, src, 10, 0, 0, dst)
    udp = struct.pack(">HHHH", 49152, 4791, 8 + length, 0)
    ethernet = bytes([2, 0, 0, 0, 0, dst, 2, 0, 0, 0, 0, src, 8, 0])
    return pcap_record(nanoseconds, ethernet + ip + udp + transport, 42 + length)


def write_all_to_all(path, hosts, lossy=None):
    """Each host sends each other three packets. The second to host `lossy` is lost and resent.
    The QP of host B that host A sends to is 256 + A."""
    steps = []
    for src in range(1, hosts + 1):
        for dst in set(range(1, hosts + 1)) - {src}:
            first = 1000 * (src * hosts + dst)
            script = [(0, None), (0, 0x1F), (1, None), (2, None)]
            script += [(1, 0x60), (1, None), (2, None)] if dst == lossy else []
            for offset, syndrome in script + [(2, 0x1F)]:
                ends = (src, dst, 256 + src) if syndrome is None else (dst, src, 256 + dst)
                steps.append((*ends, first + offset, syndrome))
    path.write_bytes(PCAP_HEADER + b"".join(
        rc_record(5000 * index, *step) for index, step in enumerate(steps)))
    return path


def write_pause(path):
    """800 Mb/s for 15 ms, but for a pause of priority 3 from 5 to 10 ms."""
    def pause(nanoseconds, quanta):
        body = bytes.fromhex("0180c2000001 020000000002 8808 0101 0008")
        return pcap_record(nanoseconds, (body + struct.pack(">8H", 0, 0, 0, quanta, 0, 0, 0, 0))
                           .ljust(60, b"\0"))

    def data(start, first_psn):
        return b"".join(rc_record(start + n * 10_000, 1, 2, 18, first_psn + n)
                        + rc_record(start + n * 10_000 + 3000, 2, 1, 17, first_psn + n, 0x1F)
                        for n in range(500))

    path.write_bytes(PCAP_HEADER + data(0, 0)
                     + b"".join(pause(5_000_000 + n * 200_000, 0xFFFF) for n in range(25))
                     + pause(10_000_000, 0) + data(10_001_000, 500))
    return path
