"""Many nodes' reports."""

import functools
import gzip
import html
import itertools
import json
import random
from typing import Any, Union

from system.harness import DOCTOR, Case, Done, Json, Word, check, run

SERVER: Json = {"gpus": 4, "per_switch": 2, "iommu": "identity", "gpu": {"free_mib": 24}}


@functools.lru_cache(maxsize=None)
def simulated(changes: str, flags: tuple[str, ...], faults: tuple[str, ...]) -> str:
    return check({**SERVER, **json.loads(changes)}, *flags, faults=faults).out


def report(host: str, *flags: str, faults: tuple[str, ...] = (), **changes: Any) -> str:
    return simulated(json.dumps(changes), flags, faults).replace('"simulated"', json.dumps(host))


def healthy(count: int) -> list[str]:
    return [report(f"node{number:03}") for number in range(1, count + 1)]


def broken(host: str) -> str:
    return report(host, "--force", faults=("zeros:0-1",), switch_port_acs=29)


def scaled(text: str, factor: float) -> str:
    changed = json.loads(text)
    for figure in changed["measurements"]:
        figure["value"] *= factor
    return json.dumps(changed)


def fleet(stream: Union[list[str], str, bytes], *flags: Word) -> Done:
    return run([DOCTOR, "fleet", *flags, "-"], stdin=stream if isinstance(stream, bytes) else "".join(stream).encode())


def hosts(done: Done) -> list[str]:
    return [node["host"] for node in done.report["nodes"]]


def differences(done: Done) -> set[tuple[str, str]]:
    return {(entry["hostlist"], entry["what"]) for entry in done.report["differences"]}


class Findings(Case):
    def test_a_healthy_fleet_is_three_lines(self) -> None:
        done = fleet(healthy(40))
        self.assertEqual((done.code, done.out), (0, "40 nodes: 40 ok.\n\nHardware\n  node[001-040]  4 x NVIDIA RTX A4000 (Simulated CPU)\n"))

    def test_broken_nodes_are_listed_by_cause(self) -> None:
        done = fleet([*healthy(5), broken("node006"), broken("node007"), report("node008", "--passive")], "--json")
        self.assertEqual(done.code, 1)
        self.assertEqual(done.report["broken"], [{"cause": "acs-redirect", "confidence": "possible", "states": ["corrupt"], "hosts": ["node006", "node007"], "hostlist": "node[006-007]"}])
        self.assertEqual([(entry["hostlist"], entry["reason"]) for entry in done.report["unknown"]], [("node008", "untested: --passive probes nothing")])

    def test_each_kind_of_difference_is_found_and_is_no_problem(self) -> None:
        odd = [
            report("driver", driver="560.35.03"),
            report("acs", root_port_acs=29),
            report("iommu", iommu=""),
            report("narrow", each={"3": {"width": 8}}),
            report("short", gpus=3),
            scaled(report("slow"), 0.7),
        ]
        done = fleet([*healthy(9), *odd], "--json")
        expected = {("driver", "driver"), ("acs", "acs"), ("iommu", "iommu"), ("narrow", "link-width"), ("short", "gpu-count"), ("narrow,slow", "bandwidth")}
        self.assertEqual((done.code, differences(done), len(done.report["groups"])), (0, expected, 1))
        self.assertIn("link-width: x8 on GPU 3; most have x16", fleet([*healthy(9), *odd]).out)

    def test_noise_and_the_unseen_differ_from_nothing(self) -> None:
        noise = random.Random(7)
        nodes = [scaled(text, noise.gauss(1, 0.08)) for text in healthy(60)]
        self.assertEqual(differences(fleet([*nodes, report("user", root=False), report("part", "--gpus", "0,1")], "--json")), set())

    def test_other_hardware_is_no_peer(self) -> None:
        others = [report("small", gpus=2, driver="560.35.03"), report("other", gpu={"free_mib": 24, "name": "NVIDIA L40", "device_id": 1, "generation": 3})]
        done = fleet([*healthy(5), *others, report("dead", nvml=False, init_error=100)], "--json")
        self.assertEqual([group["hostlist"] for group in done.report["groups"]], ["dead,node[001-005]", "other", "small"])
        self.assertEqual(differences(done), set())

    def test_an_even_split_blames_neither_side(self) -> None:
        done = fleet([report("a"), report("b", driver="560.35.03")], "--json")
        self.assertEqual([(entry["hostlist"], entry["usual"]) for entry in done.report["differences"]], [("a", None), ("b", None)])

    def test_only_a_later_whole_check_replaces_a_problem(self) -> None:
        def at(year: int, text: str) -> str:
            return json.dumps({**json.loads(text), "time": f"{year}-01-01T00:00:00Z"})

        fault = at(2021, broken("a"))
        for other, code in [(at(2022, report("a")), 0), (at(2021, report("a")), 1), (at(2020, report("a")), 1), (at(2022, report("a", "--gpus", "2,3")), 1)]:
            for order in ([fault, other], [other, fault]):
                done = fleet(order, "--json")
                self.assertEqual((done.code, done.report["repeated"]), (code, ["a"]))

    def test_machines_of_one_name_are_told_apart_by_their_cards(self) -> None:
        later = {**json.loads(report("localhost").replace("GPU-515", "GPU-616")), "time": "2999-01-01T00:00:00Z"}
        done = fleet([broken("localhost"), json.dumps(later)], "--json")
        self.assertEqual((done.code, [node["state"] for node in done.report["nodes"]]), (1, ["corrupt", "ok"]))

    def test_a_loopback_run_proves_no_node(self) -> None:
        self.assertEqual(fleet(report("a", "--loopback", "2")).code, 3)

    def test_expected_nodes_that_sent_nothing_are_named(self) -> None:
        stream = [*healthy(3), report("node005.example.org"), report("login")]
        done = fleet(stream, "--json", "--expect", "node[001-004]", "--expect", "node[005-006]")
        self.assertEqual((done.code, done.report["missing"], done.report["unexpected"]), (3, ["node004", "node006"], ["login"]))
        self.assertRegex(fleet("", "--expect", "n[1-3]").out, r"n\[1-3\] +sent no usable report")
        for bad in ("node[1-", "node[5-1]", "n[]", "n[a]", "n[0-99999999999]", "n[0-999]x[0-999]", ""):
            self.assertEqual(fleet(stream, "--expect", bad).code, 2, bad)

    def test_a_ragged_fleet_fits_one_screen(self) -> None:
        nodes = [report(f"rack{n % 7}-node{3 * n}").replace("550.54.15", f"550.{n % 40}") for n in range(120)]
        stream = [*nodes, *(broken(f"x{2 * n}") for n in range(30)), *(text[:900] for text in healthy(30))]
        lines = fleet(stream).out.splitlines()
        self.assertLessEqual(len(lines), 32)
        self.assertLessEqual(max(map(len, lines)), 120)
        self.assertNotIn(" more", fleet(stream, "--all").out)

    def test_names_stay_text(self) -> None:
        stream = broken("<b>|[x](y)\x1b[2J")
        self.assertNotIn("\x1b", fleet(stream).out)
        self.assertIn(r"&lt;b>\|\[x\](y)", fleet(stream, "--format", "markdown").out)
        page = fleet(stream, "--format", "html").out
        self.assertEqual(("<b>" in page, "<b>|[x](y)" in html.unescape(page)), (False, True))


class Reading(Case):
    def test_every_form_of_stream_gives_the_same(self) -> None:
        texts = [*healthy(2), broken("node003")]
        values = [json.loads(text) for text in texts]

        def mixed(label: str, width: int = 1000) -> str:
            lines = [[label.format(n) + line[at : at + width] + "\n" for line in text.splitlines() for at in range(0, len(line), width)] for n, text in enumerate(texts)]
            return "".join(itertools.chain(*itertools.zip_longest(*lines, ["srun: error: a message\n"], fillvalue="")))

        forms: dict[str, Union[str, bytes]] = {
            "lines": "\n".join(map(json.dumps, values)),
            "one line": "".join(map(json.dumps, values)),
            "list": json.dumps(values, indent=2, sort_keys=True),
            "flat": "\n".join(json.dumps(value, indent=0) for value in values),
            "ansible": "".join(f"n | CHANGED | rc=0 >>\n{text}" for text in texts),
            "srun": mixed("{:3}: "),
            "srun with split lines": mixed("{}: ", 70),
            "pdsh": mixed("node-{}.lan: ").replace('node-1.lan:  "gpus"', 'node-1.lan: p2pdoctor: a "warning\nnode-1.lan:  "gpus"'),
            "kubectl": mixed("[pod/p2pdoctor-{}/check] "),
            "windows": "".join(texts).replace("\n", "\r\n").encode("utf-16"),
            "gzip": gzip.compress("".join(texts).encode()),
        }
        clean = fleet(texts)
        self.assertEqual(clean.code, 1)
        for name, stream in forms.items():
            self.assertEqual(fleet(stream).out, clean.out, name)

    def test_a_damaged_report_is_named_and_stops_nothing(self) -> None:
        text = report("bad")
        damages = {
            text[: text.index("kernel-read")]: "cut short",
            text.replace('"claimed": true', '"claimed": 7'): "claimed",
            text.replace('"claimed": true', '"claimed" true'): "damaged",
            text.replace('"sources": {', '"sources": {,', 1): "damaged",
            text.replace('"NVML"', '"NV\0L"', 1): "damaged",
            text.replace(',\n "events"', '}\n "events"'): "outside its braces",
            text.replace('"schema": 1', '"schema": 2'): "upgrade",
            text.replace('"pairs": [', '"pairs": ' + "[" * 100000): "nested",
        }
        for damage, word in damages.items():
            done = fleet([report("a"), damage, report("b")], "--json")
            self.assertEqual((done.code, hosts(done), [entry["host"] for entry in done.report["damaged"]]), (3, ["a", "b"], ["bad"]), word)
            self.assertIn(word, done.report["damaged"][0]["error"])

    def test_any_damage_is_noticed_and_costs_no_other_report(self) -> None:
        chance = random.Random(11)
        # Line breaks, tabs, colour codes and quoting marks are taken out before the JSON is judged.
        noise = [byte for byte in range(256) if byte not in b"\t\n\r\033>`"]
        forms: list[Json] = [{"indent": 1}, {"separators": (",", ":")}, {"indent": 2, "sort_keys": True}]

        def damaged(text: bytes) -> bytes:
            while True:
                at = chance.choice([chance.randrange(1, 40), chance.randrange(1, len(text)), len(text) - chance.randrange(1, 60)])
                byte = bytes([chance.choice(chance.choice([noise, list(b'{}[]",\\ ')]))])
                changed = text[:at] if chance.random() < 0.2 else text[:at] + byte + text[at + 1 :]
                try:
                    json.loads(changed.decode())
                except ValueError:
                    return changed

        for form, label in itertools.product(forms, (b"", b"7: ")):
            first, bad, last = (json.dumps(json.loads(report(host, gpus=2)), **form).encode() for host in ("a{n}", "bad", "z{n}"))
            files = [self.folder / f"{number:03}.json" for number in range(100)]
            for file in files:
                lines = b"\n".join([first, damaged(bad), last]).replace(b"{n}", file.stem.encode()).split(b"\n")
                file.write_bytes(b"".join(label + line + b"\n" for line in lines))
            done = run([DOCTOR, "fleet", "--json", self.folder])
            self.assertEqual([host for host in hosts(done) if host != "bad"], [letter + file.stem for letter in "az" for file in files], (form, label))
            self.assertEqual({entry["source"].split(":")[0] for entry in done.report["damaged"]}, set(map(str, files)), (form, label))

    def test_folders(self) -> None:
        (self.folder / "rack1").mkdir()
        (self.folder / "rack1/loop").symlink_to(self.folder)
        files = {"rack1/a.json": report("a"), "b.out": report("b"), "c.json": report("redacted"), "empty.json": "", "other.json": '{"a": 1}', "README": "notes {", ".hidden": "{"}
        for name, text in files.items():
            (self.folder / name).write_text(text)
        (self.folder / "cut.json.gz").write_bytes(gzip.compress(report("d").encode())[:-200])
        done = run([DOCTOR, "fleet", "--json", self.folder, self.folder / "absent"])
        self.assertEqual((hosts(done), done.report["skipped"]), ([f"{self.folder}/c", "a", "b"], [f"{self.folder}/README"]))
        self.assertEqual({entry["source"].split("/")[-1] for entry in done.report["damaged"]}, {"empty.json", "other.json", "cut.json.gz", "absent"})
        self.assertEqual(run([DOCTOR, "fleet", self.folder / "absent"]).code, 2)

    def test_a_file_of_many_reports_gives_the_same_however_it_is_read(self) -> None:
        texts = healthy(150)
        texts[120] = texts[120].replace('"claimed": true', '"claimed" true')
        data = "".join(texts).encode()
        self.assertGreater(len(data), 5 << 20)
        line = "".join(texts[:120]).count("\n") + 1
        for name, content in (("large", data), ("small until unpacked", gzip.compress(data))):
            (self.folder / name).write_bytes(content)
            done = run([DOCTOR, "fleet", "--json", self.folder / name])
            self.assertEqual(hosts(done), [f"node{number:03}" for number in range(1, 151) if number != 121])
            self.assertEqual([(entry["source"], entry["host"]) for entry in done.report["damaged"]], [(f"{self.folder / name}:{line}", "node121")])
