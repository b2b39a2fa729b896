"""hosts on a network of namespaces with real faults, and under real launchers."""

import shlex
import shutil
import unittest

from cluster.site import Site
from cluster.test_slurm import Cluster
from system.harness import BUILD, DOCTOR, Done, Word, explain, run
from system.hosts import verdicts

TOOLS = BUILD / "launchers"
PATIENT = "--wait 30 --timeout 20 --json"


class Network(Site):
    """Each host has eth0 on one bridge."""

    def add_hosts(self, count: int) -> None:
        self.names = [f"h{number}" for number in range(count)]
        self.sh("ip link add switch type bridge; ip link set switch up")
        self.addCleanup(self.sh, "ip link delete switch")
        for number, name in enumerate(self.names):
            self.sh(
                f"""ip netns add {name}
                ip link add to-{name} mtu 9000 master switch up \
                    type veth peer name eth0 mtu 9000 netns {name}
                ip -n {name} address add 192.0.2.{number + 1}/24 dev eth0
                ip -n {name} link set eth0 gso_max_segs 1 up; ip -n {name} link set lo up"""
            )
            self.addCleanup(self.sh, f"ip link delete to-{name}; ip netns delete {name}")

    def sh(self, script: str) -> str:
        return self.must(["sh", "-ec", script])

    def words_on(self, name: str, command: str) -> str:
        # They share a state folder, as containers on one node may.
        settings = f"P2PDOCTOR_HOST={name} P2PDOCTOR_STATE_DIR={self.state_folder}"
        return f"ip netns exec {name} env P2PDOCTOR_KEY=key {settings} {DOCTOR} {command}"

    def on_host(self, name: str, command: str) -> Done:
        return run(["sh", "-c", self.words_on(name, command)])

    def hosts(self, flags: str = "", **env: str) -> Done:
        place = f"--size {len(self.names)} --join 192.0.2.1:29400 {PATIENT} {flags}"
        lines = [
            self.words_on(name, f"hosts --rank {rank} {place}")
            for rank, name in enumerate(self.names)
        ]
        return run(
            ["sh", "-c", " & ".join([*lines[1:], lines[0]]) + "; code=$?; wait; exit $code"], env
        )


class Faults(Network):
    def test_a_black_hole_a_slow_host_and_a_dead_path(self) -> None:
        self.add_hosts(7)
        self.sh(
            """ip link set to-h3 mtu 1500
            ip netns exec h4 tc qdisc add dev eth0 root tbf rate 20mbit burst 64k latency 50ms
            bridge link set dev to-h1 isolated on; bridge link set dev to-h6 isolated on"""
        )
        done = self.hosts(f"--all-pairs --exclude-file {self.folder}/bad")
        found = {
            finding["cause"]: finding["hosts"]
            for finding in done.report["findings"]
            if finding["severity"] == "error"
        }
        self.assertEqual(
            found, {"mtu-black-hole": ["h3"], "nic-slow": ["h4"], "switch-fault": ["h1", "h6"]}
        )
        self.assertEqual((done.code, (self.folder / "bad").read_text()), (1, "h3\nh4\n"))
        self.assertIn("packets of 1500 bytes pass", done.report["findings"][0]["summary"])
        lines = [
            self.on_host(name, "status --format line").out.split(" (")[0] for name in ("h3", "h4")
        ]
        self.assertEqual(lines, ["error: mtu-black-hole", "slow: nic-slow"])
        self.assertEqual([self.on_host(name, "status").code for name in ("h1", "h5")], [3, 3])
        self.assertEqual(explain(self.on_host("h3", "status").out).causes[0], "mtu-black-hole")

        # A partner with a small MTU proves nothing, and two hosts have no peers to compare with.
        self.names = ["h0", "h3", "h4"]
        self.sh("ip -n h0 link set eth0 mtu 1500; ip -n h4 link set eth0 mtu 1500")
        self.assertEqual(self.hosts().report["exclude"], ["h3", "h4"])
        self.sh("ip -n h3 link set eth0 mtu 1500")
        self.assertEqual(self.on_host("h4", "forget eth0").code, 0)
        self.sh("ip netns exec h4 tc qdisc delete dev eth0 root")
        self.assertEqual(verdicts(self.hosts()), ["ok"] * 3)
        self.assertEqual(self.on_host("h3", "status").code, 3)

    def test_a_fault_is_seen_from_other_containers_and_outlives_an_address(self) -> None:
        self.add_hosts(3)
        self.sh("ip link set to-h2 mtu 1500")
        self.assertEqual(self.hosts(NCCL_SOCKET_IFNAME="eth0").report["exclude"], ["h2"])
        self.sh("ip -n h2 link set eth0 address 02:00:00:00:00:07; ip netns add pod")
        self.addCleanup(self.sh, "ip netns delete pod")
        in_pod = self.words_on("h2", "status").replace("exec h2", "exec pod")
        askers = [self.words_on("h2", "status"), in_pod, in_pod.replace("HOST=h2", "HOST=pod")]
        self.assertEqual([run(["sh", "-c", asker]).code for asker in askers], [1] * 3)
        self.assertIn("found with NCCL_SOCKET_IFNAME=eth0", self.on_host("h2", "status --json").out)
        # Small packets from another card say nothing of the large ones that were lost.
        self.sh("ip -n h2 link set eth0 mtu 1500; ip -n h0 neigh flush all")
        self.sh("ip -n h1 neigh flush all")
        self.assertEqual(self.hosts().report["exclude"], ["h2"])
        self.sh("ip link set to-h2 mtu 9000; ip -n h2 link set eth0 mtu 9000")
        self.assertEqual(verdicts(self.hosts()), ["ok"] * 3)
        self.assertEqual([run(["sh", "-c", asker]).code for asker in askers], [3] * 3)

    def test_a_wrong_interface_is_named_with_one_that_works(self) -> None:
        self.add_hosts(4)
        self.sh(
            """ip -n h2 link add ib0 type veth peer name nowhere
            ip -n h2 address add 198.51.100.1/24 dev ib0
            ip -n h2 link set nowhere up; ip -n h2 link set ib0 up"""
        )
        done = self.hosts()
        self.assertEqual((done.report["exclude"], done.causes[0]), (["h2"], "network-interface"))
        self.assertIn("NCCL_SOCKET_IFNAME==eth0", done.report["findings"][0]["fixes"][0]["action"])
        self.assertEqual(self.hosts(NCCL_SOCKET_IFNAME="=eth0").code, 0)
        done = self.hosts(NCCL_SOCKET_IFNAME="^docker0")
        self.assertEqual((done.code, done.report["exclude"]), (1, []))
        self.assertIn(
            "127.0.0.1 is another host's too; eth0 works", done.report["findings"][0]["summary"]
        )


class Launchers(Network):
    """Each rank moves to a host of its own once the launcher has started it."""

    def launch(self, launcher: list[Word], rank: str) -> None:
        self.add_hosts(3)
        self.sh("ip address add 192.0.2.100/24 dev switch")
        inner = self.script(
            "rank",
            f"""export HOME={self.folder} P2PDOCTOR_STATE_DIR={self.state_folder}
            export P2PDOCTOR_HOST=h${rank}
            [ -z "$MASTER_ADDR" ] || export MASTER_ADDR=192.0.2.1
            # PMIx gives up on a rank after two seconds, and is reached over loopback.
            [ "$PMIX_RANK" != 0 ] || sleep 3
            [ -z "$PMIX_RANK" ] || exec {DOCTOR} hosts {PATIENT}
            exec ip netns exec h${rank} {DOCTOR} hosts {PATIENT}""",
        )
        done = run(
            [*launcher, inner],
            {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"},
        )
        self.assertEqual((done.code, verdicts(done)), (0, ["ok"] * 3), done.err)
        self.assertEqual((self.folder / ".config").exists(), rank == "RANK")

    def test_open_mpi(self) -> None:
        self.launch(
            [TOOLS / "open-mpi/bin/mpirun", "--oversubscribe", "-n", "3"], "OMPI_COMM_WORLD_RANK"
        )

    @unittest.skipUnless(shutil.which("mpirun.openmpi"), "no Open MPI of the system's")
    def test_the_systems_open_mpi(self) -> None:
        self.launch(["mpirun.openmpi", "--oversubscribe", "-n", "3"], "OMPI_COMM_WORLD_RANK")

    def test_mpich(self) -> None:
        self.launch([TOOLS / "mpich/bin/mpiexec", "-n", "3"], "PMI_RANK")

    @unittest.skipUnless(shutil.which("torchrun"), "no PyTorch")
    def test_torchrun(self) -> None:
        self.launch(
            ["torchrun", "--nproc-per-node=3", "--master-addr=127.0.0.1", "--no-python"], "RANK"
        )


class UnderSlurm(Cluster):
    nodes = {f"node{number}": {"gpus": 1, "gpu": {"free_mib": 8}} for number in range(1, 5)}

    def hooks(self) -> str:
        return self.pasted("HealthCheckProgram")

    def test_the_job_script_leaves_out_a_host_that_does_not_join(self) -> None:
        # libmunge knows only the usual place.
        self.must(
            [
                "sh",
                "-ec",
                f"mkdir -p /run/munge; ln -sf {self.folder}/munge.sock /run/munge/munge.socket.2",
            ]
        )
        env = {**self.slurm, "PATH": f"{self.folder}/bin:/usr/bin:/bin", "HOME": str(self.folder)}
        script = shlex.join([str(self.deploy / "slurm/hosts-first"), "printenv", "SLURMD_NODENAME"])
        job = ["salloc", "-Q", "-N4", "sh", "-c", f"cd {self.folder}; {script}"]
        done = run(job, env)
        self.assertEqual((done.code, sorted(done.out.split())), (0, list(self.nodes)), done.err)
        self.assertIn("all 4 hosts are ok", done.err)
        self.assertFalse((self.folder / ".config").exists())

        program = self.folder / "bin/p2pdoctor"
        first, rest = program.read_text().split("\n", 1)
        program.write_text(f'{first}\n[ "$SLURMD_NODENAME $1" != "node3 hosts" ] || exit 0\n{rest}')
        done = run(job, env)
        self.assertEqual(
            (done.code, sorted(done.out.split())), (0, ["node1", "node2", "node4"]), done.err
        )
        self.assertIn("node3  did not join", done.err)
        by_hand = f"""cd {self.folder}; srun --no-kill p2pdoctor hosts --exclude-file ./bad >&2
            srun -N3 --exclude=./bad printenv SLURMD_NODENAME"""
        done = run([*job[:-1], by_hand], env)
        self.assertEqual(
            (done.code, sorted(done.out.split())), (0, ["node1", "node2", "node4"]), done.err
        )
