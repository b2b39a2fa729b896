#pragma once

#include <map>
#include <string>

namespace p2pdoctor::redact {

// Takes names and addresses out of free text.
class Scrubber {
 public:
  // Hosts of a job stay apart, as host-1 and so on, since a finding may blame one of them.
  void add_host(const std::string& name);
  void add_name(const std::string& name);
  void learn_from(const std::string& text);  // where logs, prompts and paths give names away

  void scrub(std::string& text);

 private:
  void replace_hostlists(std::string& text) const;
  void replace_names(std::string& text) const;

  std::map<std::string, std::string, std::less<>> stand_ins_;  // by the name in lower case
  std::map<std::string, std::size_t> uuids_;
  int hosts_ = 0;
};

// A kernel command line, with only the values that bear on P2P.
std::string scrubbed_boot_options(std::string_view options);

}  // namespace p2pdoctor::redact
