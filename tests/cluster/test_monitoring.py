"""The metrics, the alert rules and the systemd units."""

import configparser
import re
import shutil
import string
import urllib.request

from cluster.site import BROKEN, FORCE, SMALL, Site
from system.harness import SOURCE, Json, run, wait_until


class Prometheus(Site):
    def test_promtool_accepts_the_metrics_of_every_state(self) -> None:
        hostile: Json = {**BROKEN, "each": {"0": {"name": 'a"b\\c\nd\u00e9'}}}
        everything = ""
        for machine, command in [(SMALL, ["status"]), (SMALL, ["bench", "--all"]), (SMALL, ["bench", "--sweep"]), ({**SMALL, "nics": 1}, ["check", FORCE]), (hostile, ["check", FORCE])]:
            self.on(machine, "p2pdoctor", *command)
            metrics = self.on(machine, "p2pdoctor", "status", "--format", "prometheus").out
            self.must(["promtool", "check", "metrics"], stdin=metrics)
            everything += metrics
        for selector in set(re.findall(r"p2pdoctor_\w+", (self.deploy / "prometheus/alerts.yml").read_text())):
            self.assertIn(f"# TYPE {selector} gauge", everything)

    def test_the_alerts_fire_when_they_should(self) -> None:
        shutil.copy(SOURCE / "tests/cluster/alerts_test.yml", self.deploy / "prometheus")
        self.must(["promtool", "check", "rules", self.deploy / "prometheus/alerts.yml"])
        self.must(["promtool", "test", "rules", self.deploy / "prometheus/alerts_test.yml"])


class Systemd(Site):
    def start(self, unit: str, machine: Json, **settings: str) -> None:
        """Runs a unit's command, as systemd would expand and judge it."""
        file = configparser.ConfigParser(interpolation=None)
        file.read(self.prefix / "lib/systemd/system" / unit)
        name, default = file["Service"]["Environment"].split("=")
        done = self.on(machine, *string.Template(file["Service"]["ExecStart"]).substitute({name: default, **settings}).split())
        self.assertIn(str(done.code), ["0", *file["Service"]["SuccessExitStatus"].split()], done.err)

    def test_systemd_has_no_complaint(self) -> None:
        units = sorted((self.prefix / "lib/systemd/system").iterdir())
        done = run(["systemd-analyze", "verify", "--man=no", *units])
        self.assertEqual((len(units), done.code, done.out + done.err), (3, 0, ""))

    def test_the_units_bring_a_fault_to_node_exporter(self) -> None:
        self.start("p2pdoctor.service", BROKEN, P2PDOCTOR_CHECK_OPTIONS=FORCE)
        self.start("p2pdoctor-metrics.service", BROKEN, P2PDOCTOR_METRICS_FILE=f"{self.folder}/p2pdoctor.prom")
        self.serve(["prometheus-node-exporter", "--web.listen-address=127.0.0.1:9100", "--collector.disable-defaults", "--collector.textfile", f"--collector.textfile.directory={self.folder}"])
        wait_until(lambda: run(["ss", "--no-header", "--listening", "--tcp", "sport = 9100"]).out)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open("http://127.0.0.1:9100/metrics") as answer:
            scraped = answer.read().decode()
        self.assertIn("node_textfile_scrape_error 0", scraped)
        self.assertIn('p2pdoctor_condition{cause="acs-redirect",confidence="likely",state="corrupt"} 1', scraped)
