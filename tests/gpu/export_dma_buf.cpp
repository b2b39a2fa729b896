// Exports GPU memory as the probes of a NIC do. That much needs no NIC.

#include <fmt/format.h>
#include <unistd.h>

#include "checks/nic/worker/card.hpp"
#include "supervise/worker/serve.hpp"

int main() {
  using namespace p2pdoctor;
  const probe::Reply reply = probe::caught([] {
    const probe::GpuContext gpu(0);
    fmt::print("claimed {}\n", gpu.context().attribute(driver::cu::has_dma_buf));
    const Descriptor buffer = rdma::export_dma_buf(gpu.context(), gpu.target(), gpu.capacity());
    const auto size = static_cast<std::size_t>(::lseek(buffer.get(), 0, SEEK_END));
    return probe::Reply{{.result = size >= gpu.capacity() ? Outcome::pass : Outcome::error}};
  });
  fmt::print("{}: {}\n", name_of(reply.result.result), reply.result.reason);
}
