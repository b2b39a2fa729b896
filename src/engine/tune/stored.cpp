// The result of the last `tune`, and whether it still holds.

#include <algorithm>

#include "base/file.hpp"
#include "base/json_fields.hpp"
#include "base/text.hpp"
#include "checks/nccl/jobs.hpp"
#include "engine/protect/view.hpp"
#include "engine/tune/tune.hpp"
#include "model/inventory/p2p_level.hpp"
#include "remedy/avoidance.hpp"

namespace p2pdoctor::engine {
namespace {

constexpr const char* tuning_file = "tuning.json";

struct StoredTuning {
  int version = 1;
  std::vector<Part> gpus{};
  bool picked = false;
  std::optional<P2pLevel> level{};
  std::optional<P2pLevel> failed{};  // the nearest level that did
  std::string driver{};
  std::string nccl{};
  std::string library{};

  void fields(auto& field) {
    field("version", version);
    field("gpus", gpus);
    field("picked", picked);
    field("level", level);
    field("failed", failed);
    field("driver", driver);
    field("nccl", nccl);
    field("library", library);
  }
};

std::optional<P2pLevel> users_level() {
  return level_set_by({{nccl::p2p_level, environment_variable(nccl::p2p_level)},
                       {nccl::no_p2p, environment_variable(nccl::no_p2p)}});
}

// Throws InputError if there is none to use.
StoredTuning load_tuning(const Platform& platform) {
  for (const auto& folder : platform.folders) {
    const auto text = read_file(folder / tuning_file);
    if (!text) continue;
    const Json json = Json::parse(*text, nullptr, false);
    if (!json.is_object()) throw InputError("its file is damaged; run p2pdoctor tune again");
    return decoded<StoredTuning>(json);
  }
  throw InputError("there is none; run p2pdoctor tune");
}

// Empty if it does not load.
std::string version_of_nccl(const Platform& platform, const std::string& library) {
  const auto worker = platform.launch(collective::rank_role, -1);
  const auto reply =
      probe::ask_once(*worker, {.job = std::string(collective::job::version), .words = {library}},
                      probe::Seconds(30));
  return reply && reply->collective ? reply->collective->version : "";
}

// Throws InputError with the reason why it does not apply.
std::vector<Setting> settings_from(const StoredTuning& stored, const Platform& platform,
                                   const Protection& protection) {
  const Machine& machine = protection.report.machine;
  const auto require = [](bool holds, const std::string& otherwise) {
    if (!holds) throw InputError(otherwise);
  };
  const std::string again = "; run p2pdoctor tune again";
  require(stored.version == 1, "a later release stored it" + again);
  std::vector<int> gpus;
  for (const Part& part : stored.gpus) {
    const auto index = machine.index_of(part);
    require(index && machine.id_of(*index) == part, "the GPUs have changed" + again);
    gpus.push_back(index.value());
  }
  require(machine.driver.version.value_or("") == stored.driver, "the driver has changed" + again);
  const std::string found = platform.find_nccl();
  const std::string version = version_of_nccl(platform, found.empty() ? stored.library : found);
  require(version == stored.nccl, "it is for NCCL " + printable(stored.nccl) +
                                      ", and a job here would load " +
                                      (version.empty() ? "none" : version) + again);

  const remedy::Numbering numbering = numbering_here(platform, machine);
  std::vector<int> seen;
  for (const Gpu& gpu : machine.gpus) {
    if (gpu.cuda_ordinal.known() && numbering.of(machine, gpu.index)) seen.push_back(gpu.index);
  }
  std::ranges::sort(gpus);
  std::vector<Setting> settings;
  if (seen != gpus) {
    // A choice that the user or a scheduler has made is never changed.
    const Setting visible = remedy::visible_devices(machine, gpus);
    require(stored.picked && !std::getenv(visible.name.c_str()) && !visible.value.empty() &&
                std::ranges::includes(seen, gpus),
            "it is for " + gpu_list(gpus) + ", and this job sees others" + again);
    settings.push_back(visible);
  }
  const auto is_its = [&](int gpu) { return has(gpus, gpu); };
  for (const SummaryRow& row : protection.report.summary.rows) {
    const bool is_elsewhere = !row.gpus.empty() && (row.subject == SubjectKind::pair
                                                        ? !std::ranges::all_of(row.gpus, is_its)
                                                        : std::ranges::none_of(row.gpus, is_its));
    require(!row.is_fault() || is_elsewhere || is_network_test(row.test),
            "an open fault outranks it");
  }
  for (const PairId& id : protection.hidden)
    require(!is_its(id.from) || !is_its(id.to), "a pair that must be avoided outranks it");
  const auto own = users_level();
  require(!own || own == stored.level, "you have set NCCL_P2P_LEVEL or NCCL_P2P_DISABLE yourself");
  for (const auto& [name, value] : stored.level ? settings_for_level(*stored.level) : Variables{})
    settings.push_back({name, value});
  return settings;
}

}  // namespace

void store_tuning(const Platform& platform, const Report& report, const std::string& library) {
  if (platform.folders.empty()) return;
  const Tuning& tuning = report.tuning.value();
  std::optional<P2pLevel> failed;
  for (const Candidate& each : tuning.candidates) {
    const P2pLevel level =
        level_set_by(each.settings)
            .value_or(default_level(report.machine, each.gpus.size(), tuning.nccl));
    if (each.standing == Standing::failed && level != P2pLevel::loc)
      failed = std::min(failed.value_or(level), level);
  }
  const StoredTuning stored{.gpus = report.machine.subject(SubjectKind::group, tuning.gpus).parts,
                            .picked = tuning.picked,
                            .level = level_set_by(tuning.settings),
                            .failed = failed,
                            .driver = report.machine.driver.version.value_or(""),
                            .nccl = tuning.nccl,
                            .library = library};
  write_file_atomically(platform.folders.front() / tuning_file, dump(encode(stored)) + "\n");
}

std::string warning_from_tuning(const Platform& platform, const Machine& machine) {
  try {
    const StoredTuning stored = load_tuning(platform);
    const std::string visible = environment_variable("CUDA_VISIBLE_DEVICES");
    const std::size_t gpus = visible.empty() ? machine.gpus.size() : split(visible, ",").size();
    if (!stored.failed || gpus < 2 || machine.driver.version.value_or("") != stored.driver ||
        users_level().value_or(default_level(machine, gpus, stored.nccl)) < *stored.failed)
      return {};
    return "In p2pdoctor tune, NCCL failed at the P2P level " +
           std::string(name_of(*stored.failed)) +
           ", which this job would use, and that is NOT avoided. Test it with p2pdoctor check "
           "--nccl";
  } catch (const InputError&) {
    return {};
  }
}

Tuned recall_tuning(const Platform& platform, const Protection& protection) {
  try {
    if (protection.fresh_hang || protection.everything)
      throw InputError("nothing is known to be safe");
    Tuned tuned{settings_from(load_tuning(platform), platform, protection)};
    if (tuned.settings.empty()) tuned.remark = "The last tune recommends NCCL's default";
    return tuned;
  } catch (const InputError& why) {
    return {.remark = std::string("The tuned setting is NOT applied: ") + why.what()};
  }
}

}  // namespace p2pdoctor::engine
