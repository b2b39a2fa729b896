#include <functional>
#include <thread>

#include "base/text.hpp"
#include "base/time.hpp"
#include "checks/hosts/worker/exchange.hpp"
#include "engine/check/result_writer.hpp"
#include "engine/hosts/parts.hpp"
#include "engine/status/status.hpp"
#include "judge/report.hpp"
#include "model/inventory/gpudirect.hpp"

namespace p2pdoctor::engine {
namespace {

// The interface's id is the one on record, so that a pass can end a fault.
Part interface_part(const std::string& name, const StoredState& state, const Machine& now) {
  for (const auto& known : {state.interfaces_of(now), now.interfaces}) {
    const auto found = std::ranges::find(known, name, &NetworkInterface::name);
    if (found != known.end()) return {PartKind::interface, found->id};
  }
  return {PartKind::interface, NetworkInterface::of(now.host, name, "").id};
}

Subject own_end(NetTest test, const OwnPort& port, const Machine& machine) {
  const SubjectKind kind = own_end_of(test);
  if (kind == SubjectKind::nic) return {kind, {port.part}};
  Subject subject = machine.subject(kind, port.gpus);
  if (kind == SubjectKind::nic_path) subject.parts.push_back(port.part);
  return subject;
}

// What it takes to repeat the test.
std::string found_with(const OwnPort& port, const Machine& now) {
  Variables settings = port.settings;
  if (!port.place.interface.empty())
    settings[nccl::interface] = nccl_variable(now, nccl::interface);
  std::erase_if(settings, [](const auto& each) { return each.second.empty(); });
  return settings.empty() ? "" : "; found with " + variables_text(settings);
}

Result result_from(const PortResult& graded, const Subject& own, const OwnPort& port,
                   const Machine& now) {
  Result result{with_other_hosts(own), graded.probe};
  result.probe.name = name_of(graded.test);
  result.probe.reason = printable(result.probe.reason);
  result.covered.settings = port.settings;
  if (graded.test <= NetTest::rdma) result.covered.bytes = graded.packet;
  if (result.probe.failed() || graded.slow_below) result.probe.reason += found_with(port, now);
  if (graded.rate) {
    result.measurement = {
        .test = result.probe.name, .value = graded.rate, .limit = graded.slow_below};
    result.measurement->reason = std::exchange(result.probe.reason, {});
  }
  return result;
}

// The journal holds a freeze against the host's own parts, so their pass must name them alone.
bool froze_before(const Result& pass, const Subject& own, const Record& record) {
  return std::ranges::any_of(record.results, [&](const ResultRef& old) {
    return old->probe.code == Why::froze && old->probe.name == pass.probe.name &&
           std::ranges::equal(old->subject.parts, own.parts, &Part::same_card);
  });
}

// What the host's own check could not prove, of the GPUs that a job could have.
void add_gaps_inside(const Report& checked, std::vector<SummaryRow>& rows) {
  std::vector<SummaryRow> gaps = checked.summary.rows;
  for (const Gpu& gpu : checked.machine.gpus) {
    if (!gpu.in_scope)
      gaps.push_back({SubjectKind::gpu, {gpu.index}, {}, State::unknown, gpu.reason, gpu.code});
  }
  const auto is_not_ours = [&](int gpu) {
    return has(std::array{Why::busy, Why::hidden, Why::other_driver},
               checked.machine.gpu(gpu).code);
  };
  for (SummaryRow& gap : gaps) {
    if (gap.state != State::unknown || gap.subject == SubjectKind::node ||
        std::ranges::any_of(gap.gpus, is_not_ours))
      continue;
    gap.reason = "p2pdoctor check there leaves a part untested: " + gap.reason;
    rows.push_back(std::move(gap));
  }
}

// Its faults are those that `status` would show, and those of its own check, which may not have
// been stored. Its gaps are those of this run's own tests.
std::vector<SummaryRow> rows_of(const StoredState& state, const Machine& now, const Report& checked,
                                const judge::JudgeOptions& options) {
  std::vector<SummaryRow> rows =
      status_from({state.snapshot, state.record}, now, std::nullopt).summary.rows;
  std::erase_if(rows, std::not_fn(&SummaryRow::is_fault));
  for (const SummaryRow& row : checked.summary.rows) {
    if (row.is_fault() && !is_network_test(row.test) &&
        std::ranges::count(rows, row.reason, &SummaryRow::reason) == 0)
      rows.push_back(row);
  }
  if (!rows.empty()) return rows;
  rows = judge::Judge(state.record, judge::inventory_of(checked.machine), options).rows();
  std::erase_if(rows, [](const SummaryRow& row) { return row.suspended; });
  add_gaps_inside(checked, rows);
  if (options.asked.empty()) rows.push_back({.reason = "no test of it ran to its end"});
  return rows;
}

bool take_lock(const store::Lock& lock, probe::Seconds patience) {
  for (const auto until = probe::after(patience); !lock.try_take();) {
    if (probe::Clock::now() >= until) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

}  // namespace

Response store_results(const Platform& platform, Report checked, const OwnHost& host,
                       const std::vector<PortResult>& results, probe::Seconds patience) {
  Machine& machine = checked.machine;
  const Machine now = platform.read_sysfs();
  Response response;
  const auto warn = [&](const std::string& message) { add_once(response.notes, message); };
  const store::Lock lock = platform.lock();
  const bool locked = take_lock(lock, patience);
  if (!locked) warn("Its results were not stored: a check is running there.");
  StoredState state = recall(platform, machine.system.boot_id.value_or(""));
  judge::JudgeOptions options{.now = state.conditions_now(machine),
                              .this_run = state.record.next_order()};
  ResultWriter writer(state, locked ? platform.store.get() : nullptr, options.now, utc_now(), warn);
  for (const PortResult& graded : results) {
    OwnPort port = host.ports.at(static_cast<std::size_t>(graded.port));
    if (!port.place.interface.empty()) port.part = interface_part(port.place.interface, state, now);
    const Subject own = own_end(graded.test, port, machine);
    Result result = result_from(graded, own, port, machine);
    // Lowering a port's MTU is a repair. Another card, such as a container's, proves only its size.
    const bool is_same_card =
        port.place.interface.empty() || is_among(port.part.id, now.interfaces);
    if (graded.test <= NetTest::rdma && result.probe.passed() && is_same_card &&
        graded.packet == host.facts.ports.at(static_cast<std::size_t>(graded.port)).mtu)
      result.covered.bytes = hosts::full_packets_bytes;
    add_once(options.asked, result.probe.name);
    writer.add(result);
    result.subject = own;
    if (result.probe.passed() && froze_before(result, own, state.record)) writer.add(result);
  }
  machine.interfaces = state.interfaces_for(now);
  response.rows = rows_of(state, now, checked, options);

  // Facts from before a change must not be stored as those of now.
  if (state.snapshot && why_changed(state.snapshot->conditions, options.now)) return response;
  Report facts{.machine = state.snapshot ? state.snapshot->report.machine : machine};
  facts.machine.interfaces = machine.interfaces;
  if (facts.machine.gpus.empty()) facts.machine.time = machine.time;
  if (!state.later_format) writer.fold(std::move(facts));
  return response;
}

}  // namespace p2pdoctor::engine
