#include "world.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "store/folder.hpp"

namespace p2pdoctor::fake {
namespace {

Machine from_sysfs(const World& world) {
  Machine machine;
  machine.time = utc_now();
  machine.system.boot_id.set("boot-" + std::to_string(world.boot), {"/proc"});
  machine.driver.version.set(std::to_string(world.driver) + ".1", {"/sys"});
  if (!world.hidden.empty()) machine.system.environment.push_back({"CUDA_VISIBLE_DEVICES", "some"});
  machine.pci.emplace_back().acs_control.set(world.acs << 8, {"/sys"});
  for (const int card : world.present) {
    PciDevice& device = machine.pci.emplace_back();
    device.bus_id = World::id_of(card).slot.value();
    device.vendor = nvidia_vendor;
    device.class_code = 0x0302;
    device.driver = "nvidia";
    Link& link = machine.ensure_gpu(device.bus_id).link;
    for (auto* fact : {&link.generation, &link.max_generation}) fact->set(4, {"/sys"});
    for (auto* fact : {&link.width, &link.max_width}) fact->set(16, {"/sys"});
    device.link = link;
  }
  for (const auto& [name, value] : world.environment)
    machine.system.environment.push_back({name, value});
  for (const int number : world.nics) {
    Nic& nic = machine.nics.emplace_back(
        Nic{World::nic_name(number), 1, BusId{0, 16U + static_cast<unsigned>(number), 0, 0}});
    nic.state.set(PortState::active, {"/sys"});
    machine.system.peermem.set(world.peermem, {"/sys"});
  }
  return machine;
}

bool read_log(const World& world, Machine& machine) {
  if (!world.log_is_readable) return false;
  std::erase_if(machine.events, std::mem_fn(&Event::in_kernel_log));
  for (const int card : world.xids) {
    machine.record({.kind = EventKind::xid,
                    .device = World::id_of(card).slot,
                    .code = 79,
                    .evidence = {std::string(kernel_log_source), 1, "fallen off the bus"}});
  }
  return true;
}

Machine from_driver(const World& world, bool cuda) {
  Machine machine;
  machine.driver.cuda_version.set(12000, {"CUDA"});
  for (const int card :
       cuda ? world.visible() : Cards(world.present.begin(), world.present.end())) {
    Gpu& gpu = machine.ensure_gpu(World::id_of(card).slot.value());
    gpu.uuid.set(World::id_of(card).id, {"driver"});
    gpu.exclusive.set(world.exclusive, {"driver"});
    gpu.multicast.set(world.has_fabric, {"driver"});
    for (auto* offered : {&gpu.gpudirect, &gpu.dma_buf}) offered->set(true, {"driver"});
    (cuda ? gpu.cuda_ordinal : gpu.smi_index).set(gpu.index, {"driver"});
    for (int other = 0; cuda && other < gpu.index; ++other) {
      machine.ensure_pair(gpu.index, other);
      machine.ensure_pair(other, gpu.index);
    }
  }
  for (Pair& pair : machine.pairs) {
    pair.claimed.set(world.offers_p2p, {"CUDA"});
    pair.atomics_claimed = pair.claimed;
    if (world.has_fabric) pair.transport = Transport::nvlink;
  }
  return machine;
}

bool meets(const Trial& trial, const Defect& defect, double seconds) {
  const Benchmark* which = find_benchmark(trial.test);
  const bool has_leader =
      which || trial.load > 0 || trial.test == nic_stress_test || !is_group_test(trial.test);
  return defect.test == trial.test && defect.nic == trial.nic &&
         defect.transport == trial.transport &&
         std::ranges::all_of(defect.cards, [&](int card) { return has(trial.cards, card); }) &&
         (!has_leader || defect.cards.front() == trial.cards.front()) &&
         trial.size >= defect.from_size && seconds >= defect.from_seconds &&
         trial.load >= defect.from_load;
}

class MemoryStore final : public store::Store {
 public:
  explicit MemoryStore(World& world) : world_(world) {}

  store::Stored load() override { return stored_; }
  void append(const Record& news, bool /*sync*/) override {
    expect_room();
    for (const ResultRef& result : news.results) {
      stored_.record.results.push_back(result);
      world_.all_results.results.push_back(result);
    }
    for (const FatalEvent& fatal : news.fatal_events) stored_.record.fatal_events.push_back(fatal);
  }
  void save(const store::Snapshot& snapshot, const Record& record) override {
    expect_room();
    stored_ = {{snapshot}, record};
    world_.all_results.merge({record.results});
  }
  bool withdraw_passes() override {
    Result result = untested({}, {Why::withdrawn, "withdrawn"});
    result.order = stored_.record.next_order();
    result.conditions = std::make_shared<const Conditions>();
    stored_.record.results.push_back(std::make_shared<const Result>(result));
    return true;
  }
  void save_check(const Report& /*report*/) override {}
  std::vector<Report> load_checks(std::vector<std::string>& /*complaints*/) override { return {}; }

 private:
  void expect_room() const {
    if (world_.disk_is_full) throw InputError("the disk is full");
  }

  World& world_;
  store::Stored stored_;
};

}  // namespace

bool World::put_through(Trial& trial) {
  const auto found = std::ranges::find_if(defects, [&](const Defect& defect) {
    return meets(trial, defect, load_seconds) && (offers_p2p || !defect.needs_p2p);
  });
  if (found != defects.end()) {
    trial.effect = found->effect;
    found->seen |= !disk_is_full;
    showed_a_defect = true;
  } else {
    passes[{trial.test, trial.cards}] = {boot, driver, acs};
  }
  on_trial(trial);
  return found != defects.end();
}

bool World::can_show(const Defect& defect) const {
  return std::ranges::all_of(defect.cards, [&](int card) { return present.contains(card); }) &&
         (offers_p2p || (!defect.needs_p2p && defect.from_load == 0)) &&
         present.size() >= defect.from_load &&
         (defect.nic.empty() || nics.contains(defect.nic.back() - '0')) &&
         (peermem || !defect.test.starts_with("peermem"));
}

bool World::has_passed(const std::string& test, const Cards& cards) const {
  return passes.contains({test, cards}) &&
         passes.at({test, cards}) == std::array{boot, driver, acs};
}

std::string World::transport_under(const Variables& settings) const {
  const auto is_on = [&](const char* name) {
    return settings.contains(name) && settings.at(name) == "1";
  };
  return offers_p2p && !is_on(nccl::no_p2p) ? "P2P" : is_on(nccl::no_shared_memory) ? "NET" : "SHM";
}

Cards World::visible() const {
  Cards cards;
  std::ranges::set_difference(present, hidden, std::back_inserter(cards));
  return cards;
}

Machine World::listing(const std::string& role) const {
  return role == probe::role::rdma ? Machine{} : from_driver(*this, role == probe::role::cuda);
}

void World::end_run() {
  hidden.clear();
  environment.clear();
  driven.clear();
  refused.clear();
  tests_before_kill = -1;
  disk_is_full = false;
}

Part World::id_of(int card) {
  return {PartKind::gpu, "GPU-" + std::string(1, static_cast<char>('a' + card)),
          BusId{0, static_cast<unsigned>(card + 1), 0, 0}};
}

engine::Platform World::host(const std::vector<std::filesystem::path>& folders) {
  return {
      .inspect = [this] { return from_sysfs(*this); },
      .read_sysfs = [this] { return from_sysfs(*this); },
      .read_log = [this](Machine& machine) { return read_log(*this, machine); },
      .launch = [this](const std::string& role, int journal) { return launch(role, journal); },
      .store = folders.empty() ? std::make_shared<MemoryStore>(*this) : store::store_in(folders),
      .folders = folders,
      .console = {.say = [this](const std::string& message) { said.push_back(message); }},
      .read_aer = [](const Machine&) { return std::vector<Reading>(); },
      .find_nccl = [] { return std::string("nccl"); }};
}

}  // namespace p2pdoctor::fake
