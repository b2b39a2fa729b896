#include "diagnose/cause.hpp"

namespace p2pdoctor::diagnose {

Cause nic_slow() {
  return {
      .id = "nic-slow",
      .title = "One NIC is slower than its peers",
      .explanation =
          "A collective runs at the speed of its slowest link. A port may have come up at a lower "
          "rate, its card may sit on a narrow PCIe link, or its cable may make errors. Other "
          "traffic on the port looks the same.",
      .speaks_for = {"it is slow with several partners that are fast with others"},
      .speaks_against = {"another job was using the NIC"},
      .fixes =
          {{"On each slow host, compare the port's rate and PCIe link with a good host's: `ibstat` "
            "or `ethtool INTERFACE`, and `sudo lspci -vv`. Look for a rate limit with `tc "
            "qdisc show`.",
            "None.", "Nothing to undo.", Aim::test},
           {"Reseat or replace the cable and its transceivers, and check the switch's port.",
            "The link is down meanwhile.", "Put the old parts back."}},
      .sources = {"NVIDIA/nccl, issue 349", "NVIDIA/nccl-tests, issue 106"}};
}

}  // namespace p2pdoctor::diagnose
