"""The real driver's half of GPUDirect RDMA."""

from system.harness import BUILD, Case, run


class RealExport(Case):
    def test_memory_is_exported_or_the_driver_says_why_not(self) -> None:
        said = run([BUILD / "tests/export_dma_buf"]).out
        print(said)
        self.assertRegex(said, r"claimed 1\npass|\nskipped: .*cuMemGetHandleForAddressRange")
