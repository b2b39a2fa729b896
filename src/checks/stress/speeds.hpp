#pragma once

#include <map>

#include "supervise/supervisor.hpp"

namespace p2pdoctor::stress {

// Sums up the rounds' measurements for each link and mode, in memory that does not grow with the
// run.
class Speeds {
 public:
  explicit Speeds(Stress& run) : run_(run) {}

  void add(PairId link, const std::string& mode, const Measurement& measurement, int sharers,
           std::size_t step);

  static probe::Test test_of(PairId link, const std::string& mode, const Coverage& covered);
  // Gives each link that has not failed its passes and measurements, and the run its curves.
  void record(probe::Supervisor& supervisor, const Coverage& covered) const;

 private:
  struct Mean {
    double sum = 0;
    int count = 0;
  };
  struct Total {
    Mean rate;
    Measurement measurement;
  };

  Stress& run_;
  std::map<std::pair<PairId, std::string>, Total> totals_;
  std::map<PairId, std::array<Mean, timeline_steps>> curves_;
};

}  // namespace p2pdoctor::stress
