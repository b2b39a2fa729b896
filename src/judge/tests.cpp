#include "judge/tests.hpp"

#include "base/text.hpp"
#include "model/inventory/nic.hpp"
#include "model/network/network.hpp"

namespace p2pdoctor::judge {
namespace {

template <Way... Ways>
Routes among_all(const Result& result) {
  return routes_among(result.subject.parts, {Ways...});
}

Routes managed_routes(const Result& result) {
  const auto& ends = result.subject.parts;
  return {{ends.front(), ends.back(), Way::host}, {ends.front(), ends.back(), Way::p2p}};
}

Routes nccl_routes(const Result& result) {
  return routes_among(result.subject.parts,
                      nccl::ways_of({}, !nccl::turns_p2p_off(result.covered.settings)));
}

Routes gpu_memory_routes(const Result& result) {
  const auto& ends = result.subject.parts;
  return {{ends.front(), ends[ends.size() > 1 ? 1 : 0], Way::rdma}};
}

Routes network_routes(const Result& result) {
  Routes routes;
  for (const Part& part : result.subject.parts) {
    if (part == other_hosts()) continue;
    routes.push_back({part, part, Way::host});
    if (has(result.subject.parts, other_hosts())) routes.push_back({part, other_hosts(), Way::net});
  }
  return routes;
}

TestSpec spec_of(const Benchmark& which) {
  const bool of_nic = which.shape == Shape::nic;
  const bool of_one = which.shape == Shape::host || which.shape == Shape::local;
  return {.name = which.name,
          .kind = of_nic                       ? SubjectKind::nic_path
                  : of_one                     ? SubjectKind::gpu
                  : which.shape == Shape::pair ? SubjectKind::pair
                                               : SubjectKind::group,
          .way = of_nic                                  ? Way::rdma
                 : which.between_gpus() && !which.staged ? Way::p2p
                                                         : Way::host,
          .load_share = which.series == Series::load          ? 1 - nic_share
                        : which.name == benchmark::nic_stress ? nic_share
                                                              : 0,
          .per_size = which.series == Series::sweep};
}

std::vector<TestSpec> list_tests() {
  using Kind = SubjectKind;
  std::vector<TestSpec> tests;
  const auto add = [&](std::string_view name, Kind kind, Way way, Need need) -> TestSpec& {
    return tests.emplace_back(TestSpec{std::string(name), kind, way, need});
  };
  add(name_of(Probe::alone), Kind::gpu, Way::host, Need::pass);
  for (const Probe probe : core_probes) add(name_of(probe), Kind::pair, Way::p2p, Need::pass);
  add(name_of(Probe::signal), Kind::pair, Way::p2p, Need::attempt);
  add(name_of(Probe::atomic), Kind::pair, Way::atomics, Need::attempt);
  add(name_of(Probe::ipc), Kind::pair, Way::p2p, Need::attempt);
  add(name_of(Probe::vmm), Kind::pair, Way::p2p, Need::attempt);
  add(name_of(Probe::staged_copy), Kind::pair, Way::host, Need::fallback);
  add(name_of(Probe::managed), Kind::pair, Way::host, Need::attempt).routes = managed_routes;
  add(name_of(Probe::control), Kind::pair, Way::host, Need::explains);

  add(name_of(NicProbe::host), Kind::nic_path, Way::host, Need::pass);
  for (const NicProbe probe : {NicProbe::dma_buf_write, NicProbe::dma_buf_read})
    add(name_of(probe), Kind::nic_path, Way::dma_buf, Need::either);
  for (const NicProbe probe : {NicProbe::peermem_write, NicProbe::peermem_read})
    add(name_of(probe), Kind::nic_path, Way::peermem, Need::either).rests_on = &Conditions::peermem;

  add(multicast_test, Kind::group, Way::multicast, Need::attempt).routes =
      among_all<Way::multicast>;
  for (const Operation operation : all_operations)
    add(test_name(operation), Kind::group, Way::nccl, Need::if_asked).routes = nccl_routes;

  add(stress_test, Kind::group, Way::host, Need::if_asked).load_share = 1 - nic_share;
  tests.back().routes = among_all<Way::host, Way::p2p>;
  add(nic_stress_test, Kind::group, Way::host, Need::if_asked).load_share = nic_share;
  tests.back().routes = among_all<Way::host>;
  for (std::size_t i = 0; i < enum_names(Counter{}).size(); ++i)
    add(test_name(static_cast<Counter>(i)), Kind::gpu, Way::host, Need::if_asked).load_share =
        1 - nic_share;

  for (const Benchmark& which : all_benchmarks()) {
    if (which.series != Series::foreign) tests.push_back(spec_of(which));
  }
  for (TestSpec& test : tests) {
    if (test.load_share > 0) test.command = "p2pdoctor stress";
  }

  for (const std::string_view name : enum_names(NetTest{})) {
    const NetTest which = enum_from<NetTest>(name).value();
    TestSpec& test = add(name, own_end_of(which), Way::net, Need::if_asked);
    test.routes = which == NetTest::gpu_memory ? gpu_memory_routes : network_routes;
    test.command = which == NetTest::nccl ? "p2pdoctor hosts --nccl" : "p2pdoctor hosts";
  }
  return tests;
}

}  // namespace

TestTable::TestTable(std::vector<TestSpec> tests) : tests_(std::move(tests)) {
  for (std::size_t i = 0; i < tests_.size(); ++i) places_[tests_[i].name] = i;
  tests_.emplace_back();
}

const TestSpec& TestTable::find(const std::string& name) const {
  const auto found = places_.find(name);
  return found == places_.end() ? tests_.back() : tests_[found->second];
}

const TestTable& test_table() {
  static const TestTable table(list_tests());
  return table;
}

Routes routes_of(const Result& result, const TestSpec& test) {
  if (result.covered.routes) return *result.covered.routes;
  if (test.routes) return test.routes(result);
  Routes routes;
  for (const Part& part : result.subject.parts) {
    const Part& first = result.subject.parts.front();
    if (&part != &first || test.way == Way::host) routes.push_back({first, part, test.way});
  }
  return routes;
}

}  // namespace p2pdoctor::judge
