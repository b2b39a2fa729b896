"""The manifests, judged by a real API server. No kubelet runs, so their scripts are run directly."""

import json
import secrets
import signal
from typing import Any

from cluster.site import BROKEN, FORCE, SMALL, Site
from system.harness import Json, Word, run, simulator, wait_until


class Kubernetes(Site):
    def start_api_server(self) -> list[Word]:
        token = secrets.token_hex(16)
        (self.folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
        self.must(["openssl", "genrsa", "-out", self.folder / "key", "2048"])
        etcd = "http://127.0.0.1:2379"
        self.serve(["etcd", "--data-dir=etcd", f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}", "--listen-peer-urls=http://127.0.0.1:2380"])
        flags = """--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=certs
            --token-auth-file=tokens.csv --service-account-issuer=test --service-account-key-file=key --service-account-signing-key-file=key"""
        self.serve(["kube-apiserver", f"--etcd-servers={etcd}", *flags.split()])
        kubectl: list[Word] = ["kubectl", "--kubeconfig=/dev/null", f"--cache-dir={self.folder}/cache", "--server=https://127.0.0.1:6443", f"--certificate-authority={self.folder}/certs/apiserver.crt", f"--token={token}"]
        wait_until(lambda: run([*kubectl, "get", "namespace", "default"]).code == 0)
        return kubectl

    def test_the_manifests_are_accepted_and_their_scripts_work(self) -> None:
        kubectl = self.start_api_server()
        folder = self.deploy / "kubernetes"
        apply: list[Word] = [*kubectl, "apply", "--validate=strict", "--warnings-as-errors", "-f"]
        for manifest in ("daemonset.yaml", "gated-job.yaml"):
            self.must([*apply, folder / manifest])
        misspelt = run([*apply, "-"], stdin=(folder / "daemonset.yaml").read_bytes().replace(b"hostPID:", b"hostPid:"))
        self.assertIn("hostPid", misspelt.err)

        def pod_of(*which: str) -> Json:
            return dict(json.loads(self.must([*kubectl, "get", *which, "-o", "json"]))["spec"]["template"]["spec"])

        labels = {"app": "detector"}
        detector = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "node-problem-detector", "image": "detector"}]}}}
        self.must([*apply, "-"], stdin=json.dumps({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "detector"}, "spec": detector}))
        self.must([*kubectl, "patch", "daemonset", "detector", "--warnings-as-errors", "--patch-file", folder / "node-problem-detector-patch.yaml"])
        (rule,) = json.loads((folder / "node-problem-detector.json").read_text())["rules"]
        self.assertIn(rule["path"], [mount["mountPath"] for mount in pod_of("daemonset", "detector")["containers"][0]["volumeMounts"]])

        checker = pod_of("daemonset", "p2pdoctor", "--namespace=p2pdoctor")["containers"][0]
        gate = pod_of("job", "gated-job")["initContainers"][0]
        self.assertEqual(self.run_gate(gate, SMALL), (1, "unknown"))
        for machine, gated, polled in [(SMALL, (0, "ok"), 0), (BROKEN, (1, "corrupt"), 1)]:
            self.run_checker_once(checker, machine)
            self.assertEqual(self.run_gate(gate, machine), gated)
            self.assertEqual(self.on(machine, "p2pdoctor", *rule["args"]).code, polled)

    def settings_of(self, container: Json) -> dict[str, Any]:
        return {**{entry["name"]: entry.get("value", "") for entry in container["env"]}, "CHECK_OPTIONS": FORCE, **self.state, **self.path}

    def run_gate(self, gate: Json, machine: Json) -> tuple[int, str]:
        done = self.on(machine, *gate["command"], *gate["args"], env={**self.settings_of(gate), "PATIENCE": "0"})
        return done.code, done.out.split(":")[0]

    def run_checker_once(self, checker: Json, machine: Json) -> None:
        metrics = self.state_folder / "p2pdoctor.prom"
        metrics.unlink(missing_ok=True)
        self.state_folder.mkdir(exist_ok=True)
        # As in the pod, it has no capability.
        pod = self.serve([*simulator(machine), "setpriv", "--bounding-set=-all", "--no-new-privs", *checker["command"], *checker["args"]], self.settings_of(checker))
        wait_until(lambda: metrics.exists() and 'p2pdoctor_verdict{verdict="unknown"} 0' in metrics.read_text())
        pod.send_signal(signal.SIGTERM)
        self.assertEqual(pod.wait(), 0)
