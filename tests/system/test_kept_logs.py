"""A failure is never ok, in whatever form its log was kept."""

import bz2
import io
import json
import lzma
import shutil
import zipfile

from system.harness import DOCTOR, Case, explain, run, simulator

START = "elm:41:41 [0] NCCL INFO NCCL version 2.27.3+cuda12.8\n"
LOG = START + "[rank1]: RuntimeError: CUDA error: uncorrectable ECC error encountered\n"


class KeptLogs(Case):
    def test_an_archive_that_is_not_read_is_refused_by_name(self) -> None:
        zipped = io.BytesIO()
        with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("job.log", LOG)
        forms = {
            "xz": lzma.compress(LOG.encode()),
            "bzip2": bz2.compress(LOG.encode()),
            "zip": zipped.getvalue(),
        }
        for name, packed in forms.items():
            done = explain(packed)
            self.assertEqual((done.code, f"{name} archive" in done.err), (2, True), name)

    def test_json_around_the_lines_makes_no_difference(self) -> None:
        lines = LOG.splitlines(keepends=True)
        cell = {"cell_type": "code", "outputs": [{"text": lines}], "source": ["KeyError: 1\n"]}
        forms = [
            "".join(json.dumps({"stream": "stderr", "log": line}) + "\n" for line in lines),
            "\n".join(json.dumps({"labels": {}, "line": line.strip()}) for line in lines),
            json.dumps({"cells": [cell]}, indent=1),
        ]
        plain = explain(LOG)
        for text in forms:
            done = explain(text)
            self.assertEqual((done.code, done.causes), (1, plain.causes))
            self.assertEqual(
                done.report["job"]["first_failure"]["text"],
                plain.report["job"]["first_failure"]["text"],
            )
        cell["outputs"] = [{"text": [START]}]
        self.assertEqual(explain(json.dumps({"cells": [cell]}, indent=1)).code, 0)

    def test_the_network_plugin_may_fail_only_as_it_starts(self) -> None:
        warning = START + "elm:41:77 [0] poll:12 NCCL WARN NET/OFI "
        self.assertEqual(explain(warning + "Request 0x1 completed with error. RC: 103\n").code, 3)
        self.assertEqual(explain(warning + "aws-ofi-nccl initialization failed\n").code, 0)

    def test_errors_of_nvml_and_fabric_manager_are_not_ok(self) -> None:
        versions = "fabric manager NVIDIA GPU driver interface version 570.1 don't match"
        for line in ("Failed to initialize NVML: Insufficient Permissions", versions):
            self.assertIn(explain(START + line + "\n").code, {1, 3}, line)

    def test_what_we_printed_about_a_fault_reads_back_as_a_failure(self) -> None:
        cases = {
            "bitflip:0-1:nccl-p2p": "check --nccl",
            "refuse:0-1:multicast": "check",
            "replays:0-1": "stress --for 0.1",
        }
        for fault, command in cases.items():
            shutil.rmtree(self.state_folder, ignore_errors=True)
            machine = simulator({"gpus": 2, "nvswitch": True, "multicast": True}, [fault])
            for words in (command, "status", "status --format line", "status --format prometheus"):
                text = run([*machine, DOCTOR, *words.split()], self.state).out
                self.assertIn(explain(text).code, {1, 3}, (fault, words))
