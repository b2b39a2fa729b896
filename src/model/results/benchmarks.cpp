#include "model/results/benchmarks.hpp"

#include <map>

namespace p2pdoctor {
namespace {

constexpr const char* sweep_prefix = "sweep_";

void add_nvbandwidth_cases(std::vector<Benchmark>& cases) {
  for (const Method method : {Method::engine, Method::kernel}) {
    const auto add = [&](const std::string& stem, Shape shape, bool reads, bool two_way = false) {
      cases.push_back(
          {stem + (method == Method::engine ? "_ce" : "_sm"), shape, method, reads, two_way});
    };
    add("host_to_device_memcpy", Shape::host, true);
    add("device_to_host_memcpy", Shape::host, false);
    add("host_to_device_bidirectional_memcpy", Shape::host, true, true);
    add("device_to_host_bidirectional_memcpy", Shape::host, false, true);
    add("device_to_device_memcpy_read", Shape::pair, true);
    add("device_to_device_memcpy_write", Shape::pair, false);
    add("device_to_device_bidirectional_memcpy_read", Shape::pair, true, true);
    add("device_to_device_bidirectional_memcpy_write", Shape::pair, false, true);
    add("all_to_host_memcpy", Shape::all_host, false);
    add("all_to_host_bidirectional_memcpy", Shape::all_host, false, true);
    add("host_to_all_memcpy", Shape::all_host, true);
    add("host_to_all_bidirectional_memcpy", Shape::all_host, true, true);
    add("all_to_one_write", Shape::all_to_one, false);
    add("all_to_one_read", Shape::all_to_one, true);
    add("one_to_all_write", Shape::one_to_all, false);
    add("one_to_all_read", Shape::one_to_all, true);
  }
  cases.push_back({"host_device_latency_sm", Shape::host, Method::chase});
  cases.push_back({"device_to_device_latency_sm", Shape::pair, Method::chase});
  cases.push_back({"device_local_copy", Shape::local, Method::engine});
  cases.push_back({"device_local_copy_sm", Shape::local, Method::kernel});
  cases.push_back({"device_local_read_sm", Shape::local, Method::loads});
  cases.push_back({"device_local_write_sm", Shape::local, Method::stores});
  cases.push_back({"device_local_copy_tma", Shape::local, Method::bulk});
  const auto add_bulk = [&](const char* name, bool reads, bool two_way) {
    cases.push_back({name, Shape::pair, Method::bulk, reads, two_way});
  };
  add_bulk("device_to_device_memcpy_read_tma", true, false);
  add_bulk("device_to_device_memcpy_write_tma", false, false);
  add_bulk("device_to_device_bidirectional_memcpy_read_tma", true, true);
  add_bulk("device_to_device_bidirectional_memcpy_write_tma", false, true);
  cases.push_back({"device_to_device_latency_tma", Shape::pair, Method::bulk_chase});
  cases.push_back({"device_to_device_latency_counted", Shape::pair, Method::counted_write});
}

std::vector<Benchmark> list_benchmarks() {
  std::vector<Benchmark> cases;
  add_nvbandwidth_cases(cases);
  const auto add = [&](std::string_view name, Method method, Series series) -> Benchmark& {
    return cases.emplace_back(Benchmark{
        .name = std::string(name), .shape = Shape::pair, .method = method, .series = series});
  };
  add(benchmark::peer_latency, Method::tiny_copies, Series::listed);
  add(benchmark::staged_latency, Method::tiny_copies, Series::listed).staged = true;
  add(benchmark::staged_copy, Method::engine, Series::listed).staged = true;
  add("p2p_off_bidirectional_memcpy_ce", Method::engine, Series::listed).staged = true;
  cases.back().two_way = true;

  for (Benchmark swept : std::vector(cases)) {
    swept.name.insert(0, sweep_prefix);
    swept.series = Series::sweep;
    if (swept.is_bandwidth()) cases.push_back(swept);
  }

  add(benchmark::quick_host, Method::engine, Series::quick).shape = Shape::host;
  cases.back().reads = true;
  add(benchmark::quick_peer, Method::engine, Series::quick);

  add(benchmark::stress_write, Method::engine, Series::load);
  add("stress_read_ce", Method::engine, Series::load).reads = true;
  add("stress_write_sm", Method::kernel, Series::load);
  add("stress_read_sm", Method::kernel, Series::load).reads = true;
  add(benchmark::stress_host, Method::engine, Series::load).shape = Shape::host;

  for (const auto name : {benchmark::nic_alone, benchmark::nic_stress})
    add(name, Method::engine, Series::nic).shape = Shape::nic;

  add("simpleP2P_memcpy", Method::engine, Series::foreign);
  for (const bool staged : {false, true}) {
    Benchmark& sum = add(staged ? "p2p_off_bidirectional_sum" : "p2p_on_bidirectional_sum",
                         Method::engine, Series::foreign);
    sum.staged = staged;
    sum.two_way = sum.summed = true;
  }
  return cases;
}

}  // namespace

const std::vector<Benchmark>& all_benchmarks() {
  static const std::vector<Benchmark> cases = list_benchmarks();
  return cases;
}

std::vector<const Benchmark*> benchmarks_of(Series series) {
  std::vector<const Benchmark*> found;
  for (const Benchmark& which : all_benchmarks()) {
    if (which.series == series) found.push_back(&which);
  }
  return found;
}

const Benchmark* find_benchmark(std::string_view name) {
  static const auto by_name = [] {
    std::map<std::string_view, const Benchmark*> table;
    for (const Benchmark& which : all_benchmarks()) table[which.name] = &which;
    return table;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

const Benchmark* sweep_of(const Benchmark& listed) {
  return find_benchmark(sweep_prefix + listed.name);
}

const Benchmark* nearest_benchmark(std::string_view name) {
  if (const Benchmark* exact = find_benchmark(name)) return exact;
  for (const Benchmark* which : benchmarks_of(Series::listed)) {
    if (name.starts_with(which->name.substr(0, which->name.rfind('_')))) return which;
  }
  return nullptr;
}

}  // namespace p2pdoctor
