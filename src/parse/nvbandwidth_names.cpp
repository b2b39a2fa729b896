#include "parse/nvbandwidth_names.hpp"

#include "base/text.hpp"

namespace p2pdoctor::parse {

bool note_nvbandwidth_device(std::string_view text, const Line& line, Notes& notes) {
  static const Pattern device(R"(^(?:Device )?(\d+): ([A-Za-z][^("]*)(?:\(([0-9a-fA-F:]+)\).*)?$)");
  int number = 0;
  std::string name;
  std::string address;
  if (!device.find(text, number, name, address)) return false;
  Gpu& gpu = notes.gpu(Numbering::cuda, number);
  offer_name(gpu, name, line.evidence());
  if (const auto bus_id = BusId::parse(address)) gpu.bus_id = bus_id;
  return true;
}

void note_nvbandwidth_cell(const std::string& test, int row, int column, std::string_view cell,
                           const Line& line, Notes& notes) {
  const bool between_gpus = test.starts_with("device_to_device");
  const auto value = leading_number(cell);
  if (value.value_or(0) <= 0 || (between_gpus && row == column)) return;
  // Its rows are the GPU that starts the access. It times only pairs that the driver offers.
  if (between_gpus) notes.claim(row, column, true, line);
  notes.measure({.test = test,
                 .from = between_gpus ? row : column,
                 .to = between_gpus ? std::optional(column) : std::nullopt,
                 .value = value,
                 .unit = contains(test, "latency") ? "ns" : "GB/s",
                 .evidence = line.evidence()});
}

}  // namespace p2pdoctor::parse
