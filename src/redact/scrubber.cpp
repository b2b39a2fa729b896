#include "redact/scrubber.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <array>
#include <cctype>

#include "base/error.hpp"
#include "base/hostlist.hpp"
#include "base/text.hpp"
#include "redact/replace.hpp"

namespace p2pdoctor::redact {
namespace {

// These name nobody, and are ordinary words of a report.
bool names_nobody(const std::string& name) {
  return name.empty() || name.starts_with(gone) ||
         has(std::array{"root", "version", "nvidia", "kernel", "localhost"}, name);
}

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

// PCI addresses and times have colons too, but fewer, and C++ names are not hexadecimal.
bool is_ipv6_or_mac(std::string_view word) {
  static const RE2 address(
      R"((?i)(?:^|[^0-9a-z])(?:(?:[0-9a-f]{1,4}:){5,}[0-9a-f]{1,4}|(?:[0-9a-f]{1,4}:)+:(?:[0-9a-f]{1,4}:)*[0-9a-f]{0,4})(?:$|[^0-9a-z]))",
      RE2::Latin1);
  return RE2::PartialMatch(re2::StringPiece(word.data(), word.size()), address);
}

// Python's modules and source files have dots too, so it goes by the last part.
bool is_domain_name(std::string_view word) {
  static constexpr auto endings = std::to_array<std::string_view>(
      {"com",     "org",     "net",     "edu",         "gov",      "mil",     "int",
       "biz",     "cloud",   "dev",     "tech",        "local",    "lan",     "internal",
       "corp",    "home",    "cluster", "localdomain", "intranet", "private", "svc",
       "example", "invalid", "test",    "arpa",        "lab"});
  static constexpr auto of_files = std::to_array<std::string_view>(
      {"cc", "cu", "py", "so", "sh", "pt", "md", "gz", "xz", "go", "rs",
       "ko", "js", "ts", "hh", "to", "nn", "fx", "mk", "pb", "id", "ac"});
  static constexpr auto makers = std::to_array<std::string_view>(
      {"nvidia.com", "pytorch.org", "kernel.org", "github.com", "vllm.ai"});
  const std::string name = lower(word);
  const std::string_view ending = std::string_view(name).substr(name.rfind('.') + 1);
  const auto is_theirs = [&](std::string_view domain) {
    return has(std::array{"", "docs.", "www.", "developer.", "forums.developer."},
               name.substr(0, name.size() - std::min(name.size(), domain.size()))) &&
           name.ends_with(domain);
  };
  const bool of_a_country = ending.size() == 2 && std::isalpha(ending[0]) != 0 &&
                            std::isalpha(ending[1]) != 0 && !has(of_files, ending);
  return (has(endings, ending) || of_a_country) && std::ranges::none_of(makers, is_theirs);
}

}  // namespace

void Scrubber::add_host(const std::string& name) {
  const std::string key = lower(name);
  if (!names_nobody(key) && !stand_ins_.contains(key))
    stand_ins_[key] = fmt::format("{}-host-{}", gone, ++hosts_);
}

void Scrubber::add_name(const std::string& name) {
  if (const std::string key = lower(name); !names_nobody(key)) stand_ins_.try_emplace(key, gone);
}

void Scrubber::learn_from(const std::string& text) {
  static const std::deque<RE2> places = compile_all(std::array{
      R"(([A-Za-z_][\w.-]*)@[A-Za-z])", R"(\w@([A-Za-z][\w.-]*\w))",
      R"(/(?:home|Users|users|scratch)/([\w.-]+))",
      R"(([\w.-]*[A-Za-z][\w.-]*):\d+(?::\d+ \[\d+\]| \[\d+\]| NCCL INFO))",
      R"( on +(\S+) device +\d)", R"(([\w.-]+): Test (?:NCCL|CUDA) failure)",
      R"(([\w.-]+) pid \d+: Test)", R"(Linux ([A-Za-z][\w.-]*) \d+\.\d)",
      R"(\d\d:\d\d:\d\d\S* ([\w.-]+) (?:kernel|\S+\[\d+\]):)",
      R"((?:^|\s)([A-Za-z][\w.-]*) kernel: )", R"([0-9a-f]\): \(([\w.-]+)\))",
      R"(/dev/mapper/(\w[\w.]*))",
      R"((?:NCCL_(?:COMM_ID|HOSTID|RAS_ADDR)|MASTER_ADDR)(?:=| set by environment to )([A-Za-z][\w.-]*))",
      R"(([A-Za-z][\w.-]*)<\d+>)", R"(\[([A-Za-z][\w.-]*)\]:\d\d+)",
      R"([( ]\(([A-Za-z][\w.-]*), \d{4,5}\))", R"(://([A-Za-z][\w-]*):\d)",
      R"((?:good partners, such as|leaf switch) ([\w.-]*\w)(?: is at fault|$|[^\w ]))",
      R"((?:on node |srun: error: |Nodelist: |hostname[=:] ?)([A-Za-z][\w.-]*\w))"});
  constexpr std::size_t most_names = 100000;
  for (const RE2& place : places) {
    std::string name;
    for (re2::StringPiece rest(text);
         stand_ins_.size() < most_names && RE2::FindAndConsume(&rest, place, &name);)
      add_name(name);
  }
}

// "node[1-4]" holds no name as it stands, and hosts with a domain must stay apart too.
void Scrubber::replace_hostlists(std::string& text) const {
  static const RE2 list(R"(((?:[\w.-]+\[[\d,-]+\])+(?:[\w.-]*\w)?|[\w-]+(?:\.[\w-]+)+))",
                        RE2::Latin1);
  std::string result;
  const char* copied = text.data();
  re2::StringPiece rest(text);
  for (re2::StringPiece found; hosts_ > 0 && RE2::FindAndConsume(&rest, list, &found);) {
    std::vector<std::string> names;
    try {
      names = from_hostlist({found.data(), found.size()});
    } catch (const InputError&) {
      continue;  // something else, such as an index
    }
    const auto is_known = [&](const std::string& name) { return stand_ins_.contains(lower(name)); };
    if (!std::ranges::any_of(names, is_known)) continue;
    for (std::string& name : names) name = is_known(name) ? stand_ins_.at(lower(name)) : gone;
    result.append(copied, found.data()).append(to_hostlist(names));
    copied = found.data() + found.size();
  }
  text = result.append(copied, static_cast<const char*>(text.data() + text.size()));
}

// The longest known name at each word's start. A job may have thousands, too many for one pattern.
void Scrubber::replace_names(std::string& text) const {
  constexpr std::size_t longest_name = 253;
  const std::string lowered = lower(text);
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    auto found = stand_ins_.end();
    const bool starts_a_word = at == 0 || !is_alphanumeric(text[at - 1]);
    for (std::size_t end = at + 1;
         starts_a_word && end <= std::min(text.size(), at + longest_name) && text[end - 1] != ' ';
         ++end) {
      if (end < text.size() && is_alphanumeric(text[end])) continue;
      const auto known = stand_ins_.find(std::string_view(lowered).substr(at, end - at));
      if (known != stand_ins_.end()) found = known;
    }
    result += found == stand_ins_.end() ? text.substr(at, 1) : found->second;
    at += found == stand_ins_.end() ? 1 : found->first.size();
  }
  text = std::move(result);
}

void Scrubber::scrub(std::string& text) {
  static const RE2 uuid("([0-9A-Fa-f]{8}-[0-9A-Fa-f]{4}-[0-9A-Fa-f-]{4,22})", RE2::Latin1);
  static const RE2 serial(
      R"((?i)(serial(?: number)?\W+|\bSN: *|(?:PART)?UUID=|machine_id=|\bPDI\W+)[\w-]*\d[\w-]*)",
      RE2::Latin1);
  static const RE2 is_boot_line(
      R"(ommand line: |GRUB_CMDLINE_LINUX\w*=|^(?:/proc/cmdline:)?(?:BOOT_IMAGE|initrd|root)=)",
      RE2::Latin1);
  static const RE2 dotted_numbers(R"((\d+(?:\.\d+){3,}))", RE2::Latin1);
  static const RE2 with_colons(R"(([\w.]*(?::[\w.]*){2,}(?:%\w+)?))", RE2::Latin1);
  static const RE2 other_mac(R"((?i)\b((?:[0-9a-f]{2}-){5,}[0-9a-f]{2}|enx[0-9a-f]{12})\b)",
                             RE2::Latin1);
  // A GUID as sysfs and ibstat give it, and a GID that holds an IPv4 address.
  static const RE2 rdma_address(
      R"((?i)((?:\b[0-9a-f]{4}:){3,}[0-9a-f]{4}\b|::ffff:[0-9a-f]{1,4}:[0-9a-f]{1,4}\b))",
      RE2::Latin1);
  static const RE2 labelled_guid(R"((?i)(GUID\W+)(?:0x)?[0-9a-f]{12,16}\b)", RE2::Latin1);
  // udev can name a card after its GUID. Such names must stay apart.
  static const RE2 named_by_guid(R"(\b(?:ib|roce|iw|opa)x([0-9a-f]{12,16})\b)", RE2::Latin1);
  static const RE2 dotted_name(R"(([A-Za-z0-9][\w-]*(?:\.[A-Za-z0-9][\w-]*)+))", RE2::Latin1);
  const auto always = [](std::string_view /*match*/) { return true; };

  if (re2::StringPiece mark; is_boot_line.Match(text, 0, text.size(), RE2::UNANCHORED, &mark, 1)) {
    const bool is_an_option = mark.ends_with("=") && !mark.starts_with("GRUB");
    const auto start = is_an_option ? 0 : static_cast<std::size_t>(mark.end() - text.data());
    text = text.substr(0, start) + scrubbed_boot_options(text.substr(start));
  }
  replace_hostlists(text);
  for (const RE2* numbered : {&uuid, &named_by_guid}) {
    for (std::string found; RE2::PartialMatch(text, *numbered, &found);) {
      const auto number = uuids_.try_emplace(lower(found), uuids_.size()).first->second;
      text.replace(text.find(found), found.size(), fmt::format("{}-{}", gone, number));
    }
  }
  RE2::GlobalReplace(&text, labelled_guid, "\\1redacted");
  RE2::GlobalReplace(&text, serial, "\\1redacted");
  replace_matches(text, with_colons, is_ipv6_or_mac);
  replace_matches(text, rdma_address, always);
  replace_matches(text, other_mac, always);
  replace_matches(text, dotted_name, is_domain_name);
  replace_names(text);
  replace_matches(text, dotted_numbers, always);
}

std::string scrubbed_boot_options(std::string_view options) {
  static const RE2 bears_on_p2p(
      R"(["']?(?:(?:intel_|amd_)?iommu(?:\.\w+)?|pcie?(?:_\w+)?|nvidia[\w.-]*|nouveau\.\w+|vfio[\w.-]*|lockdown|numa\w*|arm-smmu[\w.-]*)=.*)",
      RE2::Latin1);
  std::vector<std::string> kept;
  for (const auto word : split(options, " ")) {
    const std::string option(word);
    const std::size_t equals = option.find('=');
    kept.push_back(equals == std::string::npos || RE2::FullMatch(option, bears_on_p2p)
                       ? option
                       : option.substr(0, equals + 1) + gone);
  }
  return join(kept, " ");
}

}  // namespace p2pdoctor::redact
