#pragma once

#include <optional>
#include <span>

#include "driver/kernels/pattern.hpp"
#include "model/results/probe_result.hpp"

namespace p2pdoctor::probe {

// One wrong word, standing for `words` of them.
Mismatch describe_word(const kernels::Layout& layout, kernels::u64 index, kernels::u64 found,
                       std::int64_t words);

// Compares a whole buffer. The kind given is the commonest among its wrong words.
std::optional<Mismatch> describe_buffer(const kernels::Layout& layout,
                                        std::span<const kernels::u64> found);

}  // namespace p2pdoctor::probe
