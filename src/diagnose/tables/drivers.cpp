#include "diagnose/tables/drivers.hpp"

#include "base/text.hpp"
#include "diagnose/tables/products.hpp"

namespace p2pdoctor::diagnose {
namespace {

constexpr std::array<Episode, 4> episodes{{
    {"Ada",
     {520, 0, 0},
     {525, 105, 17},
     "pytorch/pytorch issue 106474, and NVIDIA's forum thread on dual RTX 4090"},
    {"Ada", {530, 0, 0}, {530, 41, 3}, "NVIDIA's forum thread on dual RTX 4090"},
    {"Ada",
     {545, 0, 0},
     {550, 40, 7},
     "pytorch/pytorch issue 119638, and the driver floor in huggingface/accelerate"},
    {"Ampere", {545, 0, 0}, {546, 0, 0}, "ggml-org/llama.cpp issue 3772"},
}};

bool concerns(const Episode& episode, const Gpu& gpu) {
  const Product* product = product_of(gpu);
  return product && product->lacks_pcie_p2p() && product->architecture == episode.architecture;
}

}  // namespace

Version version_from(std::string_view text) {
  Version version{};
  const auto parts = split(text, ".");
  for (std::size_t i = 0; i < std::min(parts.size(), version.size()); ++i) {
    version.at(i) = static_cast<int>(to_integer(parts[i]).value_or(0));
  }
  return version;
}

const Episode* false_claim_episode(const Machine& machine, const Gpu& gpu) {
  const std::string text = machine.driver.version.value_or("");
  const Version version = version_from(text);
  for (const Episode& episode : episodes) {
    // A bare branch, such as "525", counts only if the whole branch is affected.
    const Version latest = contains(text, ".") ? version : Version{version[0], 999, 0};
    if (version >= episode.first && latest < episode.first_without && concerns(episode, gpu))
      return &episode;
  }
  return nullptr;
}

bool has_false_claim_history(const Gpu& gpu) {
  return std::ranges::any_of(episodes,
                             [&](const Episode& episode) { return concerns(episode, gpu); });
}

}  // namespace p2pdoctor::diagnose
