#include "redact/redact.hpp"

#include <functional>

#include "model/json.hpp"
#include "model/json_fields.hpp"
#include "model/text.hpp"
#include "redact/scrubber.hpp"

namespace p2pdoctor::redact {
namespace {

// Fields with a fixed vocabulary are left alone, whatever a host is called.
void for_free_text(Json& json, const std::function<void(std::string&)>& visit) {
  static const std::array fixed{
      "verdict", "result",    "kind",     "cause",     "severity",     "confidence", "transport",
      "path",    "port_type", "symptoms", "observed",  "nvml_read",    "nvml_write", "bus_id",
      "parent",  "device",    "devices",  "peers",     "acs_redirect", "code",       "out_of_reach",
      "test",    "aim",       "state",    "operation", "firmware"};
  if (json.is_string()) return visit(json.get_ref<std::string&>());
  if (!json.is_structured()) return;
  const bool is_machine = json.contains("gpus") && json.contains("pairs") && json.contains("host");
  for (const auto& item : json.items()) {
    const bool is_word = (has(fixed, item.key()) || (is_machine && item.key() == "source") ||
                          (json.contains("stands") && item.key() == "subject") ||
                          (json.contains("result") && item.key() == "name")) &&
                         !item.value().is_object();
    if (!is_word) for_free_text(item.value(), visit);
  }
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
    scrubber.add_name(machine->host);
    scrubber.add_name(machine->host.substr(0, machine->host.find('.')));
    for (const Setting& setting : machine->system.environment)
      scrubber.learn_from(setting.name + "=" + setting.value);
    scrub_settings(*machine);
  }
  for (const std::string& name : names) scrubber.add_name(name);
  Json json = Json::parse(report_to_json(report));
  for_free_text(json, [&](const std::string& text) { scrubber.learn_from(text); });
  for_free_text(json, [&](std::string& text) { scrubber.scrub(text); });
  Report redacted = report_from_json(dump(json));
  if (!report.machine.host.empty() && report.machine.source != Source::text)
    redacted.machine.host = "redacted";
  return redacted;
}

}  // namespace p2pdoctor::redact
