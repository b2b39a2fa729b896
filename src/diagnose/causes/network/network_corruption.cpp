#include "diagnose/cause.hpp"

namespace p2pdoctor::diagnose {

Cause network_corruption() {
  return {
      .id = "network-corruption",
      .title = "Data arrives wrong between hosts",
      .explanation =
          "Links check their packets, so wrong data most often comes from inside a host: its NIC, "
          "the PCIe path to it, or the memory behind it. If only GPU memory is hit, the path "
          "between GPU and NIC is the suspect.",
      .speaks_for = {"the receiver finds other data than was sent"},
      .speaks_against = {"data arrives late, but right"},
      .fixes = {{"Take the host out of service, and run `sudo p2pdoctor stress --for 5m` there.",
                 "It loads the host's GPUs and NICs.", "Nothing to undo.", Aim::test},
                {"If a NIC is named, update its firmware, then move it to another slot, and then "
                 "replace it. If NVLink is named, have the host's tray and its NVLink cables "
                 "reseated.",
                 "The host is down meanwhile.", "Put the old firmware or card back."}},
      .sources = {"NVIDIA/nccl, issues 133 and 716"}};
}

}  // namespace p2pdoctor::diagnose
