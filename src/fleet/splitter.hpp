#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "model/json.hpp"

namespace p2pdoctor::fleet {

constexpr std::size_t max_report_bytes = std::size_t{32} << 20;
constexpr std::size_t max_unfinished_bytes = std::size_t{2} << 30;

// One JSON object of a stream, whole or not.
struct Document {
  std::string text{};
  std::string label{};  // that srun, pdsh or kubectl put before its lines
  std::int64_t line = 0;
  std::string damage{};   // what is already known to be wrong with it
  bool leftover = false;  // no object, but members outside one
};

// Where the next report seems to open, or npos.
std::size_t find_report(std::string_view text, std::size_t from);

// Finds the JSON objects in a stream: one after another or in a list, among other lines, and mixed
// line by line if the lines are labelled. One that is cut short does not swallow the next.
class Splitter {
 public:
  explicit Splitter(std::function<void(Document)> deliver) : deliver_(std::move(deliver)) {}

  // A line may come in parts, if its prefix is whole. Past max_unfinished_bytes, no more is taken.
  void add(std::string_view text);
  // In place of adding an object that is known to be whole. Returns all of it but its text.
  Document pass_over(std::int64_t newlines);
  void finish();
  [[nodiscard]] bool is_overrun() const { return overrun_; }

 private:
  struct Sender {
    Document document;  // its text is empty between objects
    JsonDepth depth;
    int labels = 0;  // before the line that opened the object
  };

  std::string_view begin_line(std::string_view line);
  void add_part(std::string_view part);
  void scan(std::string_view part);
  void close(Sender& sender, std::string damage);

  std::function<void(Document)> deliver_;
  std::map<std::string, Sender, std::less<>> senders_;
  decltype(senders_)::iterator current_ = senders_.end();
  std::size_t unfinished_bytes_ = 0;
  std::int64_t line_ = 0;
  bool overrun_ = false;
  bool mid_line_ = false;
  bool after_object_ = false;  // on this line
};

}  // namespace p2pdoctor::fleet
