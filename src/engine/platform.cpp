#include "engine/platform.hpp"

#include "collect/collect.hpp"
#include "redact/redact.hpp"
#include "store/folder.hpp"
#include "supervise/worker_link.hpp"

namespace p2pdoctor::engine {

store::Lock Platform::lock() const {
  if (folders.empty()) return store::Lock({});
  std::error_code reported_by_the_first_write;
  std::filesystem::create_directories(folders.front(), reported_by_the_first_write);
  return store::Lock({folders.front(), shared_folder});
}

Platform this_platform(Console console) {
  const auto root = collect::Root::from_environment();
  const auto folders = store::all_folders(collect::host_name(root));
  return {.inspect =
              [root] {
                Machine machine = collect::inspect(root);
                redact::remove_secrets(machine);
                return machine;
              },
          .read_sysfs = [=] { return collect::inspect_briefly(root); },
          .read_log =
              [root](Machine& machine) {
                const bool readable = collect::read_kernel_log(root, machine);
                for (Event& event : machine.events)
                  event.evidence.text = redact::without_secrets(event.evidence.text);
                return readable;
              },
          .launch = probe::launch_process,
          .store = store::store_in(folders),
          .folders = folders,
          .shared_folder = root.locate("/sys/bus/pci/devices"),
          .console = std::move(console),
          .read_aer =
              [root](const Machine& machine) { return collect::read_aer_counters(root, machine); },
          .find_nccl = [root] { return collect::find_nccl(root); }};
}

}  // namespace p2pdoctor::engine
