#pragma once

#include <string>

namespace p2pdoctor::parse {

// Takes a log out of the JSON that Docker, Loki, journalctl or a notebook has put around its lines.
class JsonLines {
 public:
  std::string unwrap(std::string lines);  // any other line stays as it is

 private:
  bool in_notebook_ = false;
  bool in_output_ = false;
};

}  // namespace p2pdoctor::parse
