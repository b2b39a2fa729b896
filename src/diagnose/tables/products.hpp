#pragma once

#include <string_view>

#include "model/inventory/gpu.hpp"

namespace p2pdoctor::diagnose {

enum class Peering {
  pcie,         // over PCIe, and over NVLink where it has that
  bridge_only,  // only over an NVLink bridge
  none,
};

struct Product {
  std::string_view name;  // whole words of the GPU's name
  std::string_view die;   // empty where a name covers several
  std::string_view architecture;
  Peering peering;
  bool has_nvlink;
  int lanes;       // the fewest that it is built or normally run with
  int memory_gib;  // no version has less; 0 if not needed
  std::string_view source;
  bool c2c = false;

  [[nodiscard]] bool lacks_pcie_p2p() const { return peering != Peering::pcie; }
};

// Null for a product that is not in the table.
const Product* product_of(const Gpu& gpu);

// Whether NVLink-C2C joins the GPU to a Grace CPU. Its way to the host is then not its PCIe link.
bool is_on_c2c(const Gpu& gpu);

// From the compute capability, or else from the product. Empty if unknown.
std::string_view architecture_of(const Gpu& gpu);

}  // namespace p2pdoctor::diagnose
