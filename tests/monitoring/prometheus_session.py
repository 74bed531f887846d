"""Run by scripts/test-monitoring, inside a new network namespace: a real Prometheus scrapes a live
`watch` on loopback, and must have data for every query of the dashboard, and firing alerts."""
import gzip
import json
import subprocess
import tempfile
import time
import urllib.parse
import urllib.request
from pathlib import Path

from conftest import ROOT
from constructed_support import constructed_file
from report_support import STORM
from watch_session import ip, make_link, play, recording
from watch_support import Watch

EXAMPLES = ROOT / "examples" / "watch"
PROMETHEUS = "127.0.0.1:9090"


def answer_to(query):
    query = query.replace("$instance", ".*").replace("$__rate_interval", "1m")
    url = f"http://{PROMETHEUS}/api/v1/query?" + urllib.parse.urlencode({"query": query})
    try:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return json.load(opener.open(url, timeout=30))["data"]["result"]
    except OSError:
        return []


def wait_for_data(query):
    for _ in range(240):
        if series := answer_to(query):
            return series
        time.sleep(0.25)
    raise AssertionError(f"no data for {query}")


def check(watch, folder):
    pauses = folder / "pauses.pcap"
    pauses.write_bytes(gzip.decompress(constructed_file("receiver-pauses-200ms").read_bytes()))
    # A rate needs a series to be scraped before it grows.
    for _ in range(2):
        play(recording(STORM), paced=True)
        play(recording(pauses))
        wait_for_data("rdmascope_paused_seconds_total")
    subprocess.run(["promtool", "check", "metrics"], input=watch.page(), text=True, check=True)
    for panel in json.loads((EXAMPLES / "dashboard.json").read_text())["panels"]:
        for target in panel["targets"]:
            print(f"{len(wait_for_data(target['expr'])):3} series: {panel['title']}")
    for alert in ("RdmaError", "RdmaWarning"):
        firing = wait_for_data(f'ALERTS{{alertname="{alert}", alertstate="firing"}}')
        print(f"{len(firing):3} firing: {alert}")


def main(folder):
    ip("set", "lo", "up")
    make_link()
    with Watch("-i", "tap0", "--no-crc", "--metrics", "127.0.0.1:9464",
               "--keep", folder / "kept") as watch:
        watch.url()
        watch.message("watching tap0")
        (folder / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(EXAMPLES / "alerts.yml")],
            "scrape_configs": [{"job_name": "rdmascope",
                                "static_configs": [{"targets": ["127.0.0.1:9464"]}]}]}))
        with subprocess.Popen(["prometheus", f"--config.file={folder}/prometheus.yml",
                               "--log.level=warn", f"--storage.tsdb.path={folder}/data",
                               f"--web.listen-address={PROMETHEUS}"]) as prometheus:
            try:
                check(watch, folder)
            finally:
                prometheus.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
