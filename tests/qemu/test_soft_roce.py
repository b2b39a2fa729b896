"""The RDMA probes against the real libibverbs and a real kernel's soft-RoCE. GPUs are simulated."""

import json
import shutil
import unittest
from pathlib import Path

from boot import tree
from qemu.disk import load_order
from qemu.guest import boot
from system.harness import BUILD, SIM, Done, Json

# rdma_rxe asks the crypto layer for crc32 by name, so it does not list it as a dependency.
MODULES = ["crc32_generic", "dummy", "rdma_rxe"]

# The guest has no network card. The port's address is on a dummy interface.
LINK_UP = """set -e
for module in /modules/*; do insmod $module; done
ip link set lo up; ip addr add 192.0.2.1/24 dev dummy0; ip link set dummy0 up
rdma link add rxe0 type rxe netdev dummy0
chmod 666 /dev/infiniband/uverbs0
timeout 30 sh -c 'until grep -qs c000:0201 /sys/class/infiniband/rxe0/ports/1/gids/*; do
  sleep 0.1; done'"""
LINK_DOWN = """ip link set dummy0 down
timeout 30 sh -c 'until grep -q DOWN /sys/class/infiniband/rxe0/ports/1/state; do
  sleep 0.1; done'"""

MACHINE = {"gpus": 1, "gpu": {"free_mib": 24}, "nics": "host", "nccl": 0}
CHECK = "/opt/p2pdoctor-sim --machine /machine.json -- p2pdoctor check --json --timeout 120"

STEPS = {
    "up": LINK_UP,
    "healthy": f"ulimit -l unlimited; {CHECK}",
    "user": f"ulimit -l 64; su user -c '{CHECK}'",
    # The last command keeps the user's shell alive as the parent.
    "sudo": f"ulimit -l 64; su user -c '/opt/setpriv --reuid=0 {CHECK}; exit $?'",
    "down": LINK_DOWN,
    "unused": CHECK,
    "expected": f"{CHECK} --expect-nics 1",
}


def furnish(root: Path) -> None:
    (root / "opt").mkdir()
    tree.add_programs(root, tree.installed("rdma"), "bin")
    tree.add_programs(root, [SIM, *tree.installed("setpriv")], "opt")
    (root / "opt/setpriv").chmod(0o4755)  # it stands in for sudo
    for folder in ("cuda", "nvml"):
        shutil.copytree(BUILD / "sim/lib" / folder, root / "opt/sim/lib" / folder)
    # libibverbs loads its provider at run time, and the provider brings libibverbs.
    provider = next(Path("/usr/lib").glob("*/libibverbs/librxe-*.so"))
    (root / provider.parent.relative_to("/")).mkdir(parents=True)
    tree.add_programs(root, [provider], str(provider.parent.relative_to("/")))
    tree.put(root, "etc/libibverbs.d/rxe.driver", "driver rxe\n")
    tree.put(root, "etc/group", "root:x:0:\nuser:x:1000:\n")
    tree.put(root, "machine.json", json.dumps(MACHINE))
    for place, module in enumerate(load_order(MODULES)):
        tree.put(root, f"modules/{place:02}-{module.name}", module.read_bytes())


def only_path(done: Done) -> Json:
    (path,) = done.report["nic_paths"]
    return dict(path)


def severities(done: Done) -> dict[str, str]:
    return {finding["cause"]: finding["severity"] for finding in done.report["findings"]}


class SoftRoce(unittest.TestCase):
    shown: dict[str, Done]

    @classmethod
    def setUpClass(cls) -> None:
        cls.shown = boot("", STEPS, furnish)
        for step in ("up", "down"):
            assert cls.shown[step].code == 0, cls.shown[step].out

    def test_a_healthy_port_is_verified(self) -> None:
        done = self.shown["healthy"]
        path = only_path(done)
        self.assertEqual((done.code, path["nic"], path["verdict"]), (0, "rxe0", "verified"), path)
        self.assertEqual(
            {probe["name"]: probe["result"] for probe in path["probes"]},
            {
                "rdma-host": "pass",
                "dma-buf-write": "skipped",
                "dma-buf-read": "skipped",
                "peermem-write": "pass",
                "peermem-read": "pass",
            },
        )
        self.assertNotIn("memlock-limit", done.causes)

    def test_a_users_memlock_limit_leaves_the_path_untested(self) -> None:
        done = self.shown["user"]
        path = only_path(done)
        self.assertEqual((done.code, path["verdict"], path.get("code")), (3, "untested", "memlock"))
        self.assertIn("memlock-limit", done.causes)

    def test_a_pass_under_sudo_does_not_hide_that_limit(self) -> None:
        done = self.shown["sudo"]
        self.assertEqual((done.code, only_path(done)["verdict"]), (0, "verified"))
        self.assertEqual(severities(done).get("memlock-limit"), "warning")

    def test_a_port_that_is_down_matters_only_when_expected(self) -> None:
        unused, expected = self.shown["unused"], self.shown["expected"]
        self.assertEqual((unused.code, unused.report.get("nic_paths", [])), (0, []))
        self.assertEqual([nic["state"] for nic in unused.report["nics"]], ["down"])
        self.assertNotIn("nic-port-down", unused.causes)
        self.assertEqual(expected.code, 1)
        self.assertIn("nic-port-down", expected.causes)
