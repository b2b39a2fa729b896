#include "remedy/acs_editor.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "base/file.hpp"
#include "base/json_fields.hpp"
#include "base/text.hpp"
#include "pci/config_space.hpp"
#include "pci/tree.hpp"

namespace p2pdoctor::remedy {
namespace {

constexpr const char* lockdown_explanation =
    "kernel lockdown, which Secure Boot turns on, forbids writing PCI registers even to root. The "
    "boot option in the plan still works";

struct UndoRecord {
  int schema = 1;
  std::string boot_id;
  std::vector<AcsWrite> writes;

  void fields(auto& field) {
    field("schema", schema);
    field("boot_id", boot_id);
    field("writes", writes);
  }
};

std::optional<int> read_word(const Descriptor& config, int offset) {
  std::array<unsigned char, 2> bytes{};
  if (::pread(config.get(), bytes.data(), bytes.size(), offset) != 2) return std::nullopt;
  return bytes[0] | bytes[1] << 8;
}

}  // namespace

std::string obstacle_to_change(const Machine& machine, bool clearing) {
  if (machine.system.container.is(true)) return "this is a container; run it on the host, as root";
  if (!machine.system.privileged.is(true)) return "it needs root";
  if (clearing && machine.system.guest.is(true))
    return "this is a virtual machine, and a guest needs ACS on";
  if (machine.system.lockdown.value_or("none") != "none") return lockdown_explanation;
  for (const Gpu& gpu : machine.gpus) {
    const PciDevice* device = machine.device(gpu.bus_id);
    if (gpu.other_processes.value_or(0) > 0)
      return fmt::format("GPU {} is in use; stop its programs first", gpu.index);
    if (!clearing) continue;
    if (device && device->driver == "nvidia" && !gpu.other_processes.known())
      return fmt::format("NVML cannot tell whether GPU {} is in use", gpu.index);
    if (pci::translates(pci::iommu_type(machine, gpu)))
      return fmt::format("the IOMMU still translates GPU {}'s DMA; boot with {} first", gpu.index,
                         passthrough_option(machine.system));
  }
  for (const Nic& nic : machine.nics) {
    if (clearing && pci::translates(pci::iommu_type(machine, nic)))
      return fmt::format("the IOMMU still translates {}'s DMA; boot with {} first", nic.name,
                         passthrough_option(machine.system));
  }
  return {};
}

std::vector<AcsWrite> AcsEditor::prepare(const std::vector<BusId>& bridges) const {
  std::vector<AcsWrite> writes;
  for (const BusId& bridge : bridges) {
    const auto offset = pci::acs_control_offset(read_file(config_of_(bridge)).value_or(""));
    const auto control = offset ? read_word(Descriptor::open(config_of_(bridge), O_RDONLY),
                                            static_cast<int>(*offset))
                                : std::nullopt;
    if (!control) throw InputError("cannot read the ACS register of " + bridge.text());
    writes.push_back(
        {bridge, static_cast<int>(*offset), *control, *control & ~pci::acs_redirect_bits});
  }
  return writes;
}

std::string AcsEditor::write_word(const AcsWrite& where, int value) const {
  const Descriptor config = Descriptor::open(config_of_(where.bridge), O_RDWR);
  if (config.valid() && read_word(config, where.offset) == value) return {};
  const std::array bytes{static_cast<unsigned char>(value), static_cast<unsigned char>(value >> 8)};
  if (!config.valid() || ::pwrite(config.get(), bytes.data(), bytes.size(), where.offset) != 2) {
    return where.bridge.text() + ": " +
           (errno == EPERM ? lockdown_explanation : last_system_error());
  }
  const auto now = read_word(config, where.offset);
  return now == value ? ""
                      : fmt::format("{} reads back {:04x} instead of {:04x}", where.bridge.text(),
                                    now.value_or(0xffff), value);
}

std::string AcsEditor::restore(const std::vector<AcsWrite>& writes) const {
  std::vector<std::string> failures;
  for (auto write = writes.rbegin(); write != writes.rend(); ++write) {
    if (auto failure = write_word(*write, write->before); !failure.empty())
      failures.push_back(std::move(failure));
  }
  return join(failures, "; ");
}

std::vector<AcsWrite> AcsEditor::recorded() const {
  const auto text = read_file(undo_record_);
  if (!text) return {};
  try {
    const auto record = decoded<UndoRecord>(Json::parse(*text, nullptr, false));
    if (record.schema != 1) throw InputError("it is from a later p2pdoctor");
    return record.boot_id == boot_id_ ? record.writes : std::vector<AcsWrite>{};
  } catch (const InputError& error) {
    throw InputError(undo_record_.string() + " cannot be used (" + error.what() +
                     "); a reboot restores the registers");
  }
}

void AcsEditor::record(const std::vector<AcsWrite>& writes) const {
  if (writes.empty()) {
    std::filesystem::remove(undo_record_);
  } else {
    write_file_atomically(undo_record_, dump(encode(UndoRecord{1, boot_id_, writes}), 1) + "\n");
  }
}

void AcsEditor::apply(const std::vector<AcsWrite>& writes) const {
  // An earlier apply's values are the original ones, and are restored last.
  const std::vector<AcsWrite> earlier = recorded();
  std::vector<AcsWrite> all = earlier;
  all.insert(all.end(), writes.begin(), writes.end());
  record(all);
  for (auto write = writes.begin(); write != writes.end(); ++write) {
    const std::string failure = write_word(*write, write->after);
    if (failure.empty()) continue;
    if (const std::string stuck = restore({writes.begin(), write + 1}); !stuck.empty()) {
      throw ChangeFailed(fmt::format(
          "{}. Rolling back failed too ({}): try p2pdoctor fix --undo, or reboot", failure, stuck));
    }
    record(earlier);
    throw ChangeFailed(failure + ". Everything was rolled back");
  }
}

void AcsEditor::undo() const {
  const std::vector<AcsWrite> writes = recorded();
  for (const AcsWrite& write : writes) {
    if (prepare({write.bridge}).front().offset != write.offset)
      throw ChangeFailed(write.bridge.text() +
                         " is no longer the port that was changed; reboot to restore it");
  }
  if (const std::string stuck = restore(writes); !stuck.empty())
    throw ChangeFailed(stuck + ". The undo record is kept; a reboot also restores the registers");
  record({});
}

}  // namespace p2pdoctor::remedy
