#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "model/report/json.hpp"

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
  bool unsplit = false;   // it only looked like one report: if it is not, split it line by line
};

// Finds the JSON objects in a stream: one after another or in a list, among other lines, and mixed
// line by line if the lines are labelled. One that is cut short does not swallow the next.
class Splitter {
 public:
  // With `again`, it splits that document's text.
  explicit Splitter(std::function<void(Document)> deliver, const Document* again = nullptr)
      : deliver_(std::move(deliver)), guesses_(!again), line_(again ? again->line - 1 : 0) {}

  // A line may come in parts, if its prefix is whole. Throws InputError past max_unfinished_bytes.
  void add(std::string_view text);
  void finish();

 private:
  struct Sender {
    Document document;  // its text is empty between objects
    JsonDepth depth;
    int labels = 0;  // before the line that opened the object
  };

  std::size_t take_unsplit(std::string_view text);
  std::string_view begin_line(std::string_view line);
  void add_part(std::string_view part);
  void scan(std::string_view part);
  void close(Sender& sender, std::string damage);

  std::function<void(Document)> deliver_;
  bool guesses_;
  std::int64_t line_;
  Document unsplit_;
  std::map<std::string, Sender, std::less<>> senders_;
  decltype(senders_)::iterator current_ = senders_.end();
  std::size_t unfinished_bytes_ = 0;
  bool mid_line_ = false;
  bool after_object_ = false;  // on this line
};

}  // namespace p2pdoctor::fleet
