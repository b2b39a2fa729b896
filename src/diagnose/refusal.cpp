#include "diagnose/refusal.hpp"

#include "diagnose/tables/products.hpp"

namespace p2pdoctor::diagnose {

bool partitioned(const Machine& machine, const Pair& pair) {
  return machine.gpu(pair.from).mig.is(true) || machine.gpu(pair.to).mig.is(true);
}

bool product_lacks_p2p(const Machine& machine, const Pair& pair) {
  const auto lacks = [&](int index) {
    const Product* product = product_of(machine.gpu(index));
    return product && product->lacks_pcie_p2p();
  };
  return pair.on_pcie() && (lacks(pair.from) || lacks(pair.to));
}

bool different_chips(const Machine& machine, const Pair& pair) {
  const Gpu& from = machine.gpu(pair.from);
  const Gpu& to = machine.gpu(pair.to);
  const auto differ = [](std::string_view a, std::string_view b) {
    return !a.empty() && !b.empty() && a != b;
  };
  if (differ(architecture_of(from), architecture_of(to))) return true;
  if (from.compute_capability.known() && to.compute_capability.known() &&
      *from.compute_capability != *to.compute_capability)
    return true;
  return product_of(from) && product_of(to) && differ(product_of(from)->die, product_of(to)->die);
}

Pairs unexplained_refusals(const Case& facts) {
  return where(facts.refused, [&](const Pair& pair) {
    return pair.on_pcie() && !partitioned(facts.machine, pair) &&
           !product_lacks_p2p(facts.machine, pair) && !different_chips(facts.machine, pair) &&
           !refusal_status(pair).is(P2pStatus::regkey);
  });
}

Fact<P2pStatus> refusal_status(const Pair& pair) {
  return !pair.nvml_write.known() || pair.nvml_read.value_or(P2pStatus::ok) != P2pStatus::ok
             ? pair.nvml_read
             : pair.nvml_write;
}

}  // namespace p2pdoctor::diagnose
