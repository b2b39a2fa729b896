#include "redact/redact.hpp"

#include <functional>

#include "base/each_field.hpp"
#include "base/text.hpp"
#include "redact/scrubber.hpp"

namespace p2pdoctor::redact {
namespace {

// Fields with a fixed vocabulary are left alone, whatever a host is called.
void for_free_text(Report& report, const std::function<void(std::string&)>& visit) {
  each_field(
      report,
      [&](std::string_view /*key*/, ProbeResult& probe) {
        visit(probe.reason);
        if (!probe.evidence) return;
        visit(probe.evidence->source);
        visit(probe.evidence->text);
      },
      [&](std::string_view key, std::string& text) {
        if (!has(std::array{"cause", "kind", "test", "operation", "firmware"}, key)) visit(text);
      });
}

void scrub_settings(Machine& machine) {
  System& system = machine.system;
  if (system.cmdline.known())
    system.cmdline.set(scrubbed_boot_options(*system.cmdline), Evidence(system.cmdline.evidence()));
  system.boot_entries = {};  // most often the machine id
  // These are made of a card's MAC address and its IP addresses.
  for (Nic& nic : machine.nics) {
    nic.guid.clear();
    for (Gid& gid : nic.gids) gid.address = "redacted";
  }
  // What is left of these values is a host, in whatever form.
  for (Setting& setting : system.environment) {
    if (!has(std::array{"NCCL_COMM_ID", "NCCL_HOSTID", "NCCL_RAS_ADDR"}, setting.name)) continue;
    setting.value = "redacted";
    setting.evidence.text.clear();
  }
}

}  // namespace

Report without_identities(const Report& original, const std::vector<std::string>& names) {
  Report report = original;
  std::vector<Machine*> machines{&report.machine};
  for (auto* others : {&report.earlier_runs, &report.other_hosts}) {
    for (Machine& machine : *others) machines.push_back(&machine);
  }
  Scrubber scrubber;
  for (Machine* machine : machines) {
    const bool is_of_many = machine->job && machine->job->hosts.size() > 1;
    for (const JobHost& host : machine->job ? machine->job->hosts : std::vector<JobHost>{})
      is_of_many ? scrubber.add_host(host.name) : scrubber.add_name(host.name);
    for (const HostRow& row : machine->network ? machine->network->hosts : std::vector<HostRow>{})
      scrubber.add_host(row.host);
    scrubber.add_name(machine->host);
    scrubber.add_name(machine->host.substr(0, machine->host.find('.')));
    for (const Setting& setting : machine->system.environment)
      scrubber.learn_from(setting.name + "=" + setting.value);
    scrub_settings(*machine);
  }
  for (const std::string& name : names) scrubber.add_name(name);
  for_free_text(report, [&](const std::string& text) { scrubber.learn_from(text); });
  for_free_text(report, [&](std::string& text) { scrubber.scrub(text); });
  if (!report.machine.host.empty() && report.machine.source != Source::text)
    report.machine.host = "redacted";
  return report;
}

}  // namespace p2pdoctor::redact
