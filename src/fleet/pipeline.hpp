#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <future>
#include <thread>
#include <utility>
#include <vector>

namespace p2pdoctor::fleet {

// Works on items on all cores, and hands them on in their order, on the caller's thread.
template <class Item>
class Pipeline {
 public:
  using Step = std::function<void(Item&)>;
  Pipeline(Step work, Step hand_on) : work_(std::move(work)), hand_on_(std::move(hand_on)) {}

  void add(Item item, std::size_t bytes) {
    batch_.push_back(std::move(item));
    batch_bytes_ += bytes + sizeof(Item);
    if (batch_bytes_ >= 1 << 20) start_batch();
  }

  void finish() {
    start_batch();
    while (!running_.empty()) collect_batch();
  }

 private:
  using Batch = std::vector<Item>;

  void start_batch() {
    // One reader cannot feed more, and each holds a megabyte or two.
    static const std::size_t threads = std::clamp(std::thread::hardware_concurrency(), 1U, 12U);
    running_.push_back(std::async([this, batch = std::exchange(batch_, {})]() mutable {
      for (Item& item : batch) work_(item);
      return std::move(batch);
    }));
    batch_bytes_ = 0;
    if (running_.size() > threads + 1) collect_batch();
  }

  void collect_batch() {
    Batch batch = running_.front().get();
    running_.pop_front();
    for (Item& item : batch) hand_on_(item);
  }

  Step work_;
  Step hand_on_;
  Batch batch_;
  std::size_t batch_bytes_ = 0;
  std::deque<std::future<Batch>> running_;
};

}  // namespace p2pdoctor::fleet
