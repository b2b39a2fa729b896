#pragma once

#include <deque>
#include <functional>
#include <string>

#include "base/text.hpp"
#include "parse/cursor.hpp"
#include "parse/notes.hpp"

namespace p2pdoctor::parse {

// One tool's output. Each file in formats/ defines a function of its own name that returns one.
struct Format {
  std::string name;  // empty for lines that only steer other parsers
  // `read` is called for lines that match this. All triggers are tried in one pass over a line, so
  // keep it to literals where you can: each ".*" or "{0,9}" multiplies the states of that pass.
  std::string trigger;
  // Returns whether the line was this tool's. It may advance the cursor to its last line.
  bool (*read)(Cursor&, Notes&);
  bool last_resort = false;  // it gets only the lines that no other has claimed
  // A line with this in it is this format's alone, which spares most of a large log the triggers.
  std::string mark{};
};

const std::vector<Format>& formats();  // in the order in which they get a line

// "128GB", "16M" and "81559 MiB" all count in powers of two.
std::optional<std::int64_t> bytes_in(std::string_view text);

// The numbers of a matrix's header, which may begin with one word; empty if it is no such header.
std::vector<int> column_numbers(std::string_view header);

// Called with a cell's row, column and text.
using CellReader = std::function<void(int, int, std::string_view, const Line&)>;

// Reads the rows that follow: each is a row number, and then one cell for each column.
// Returns whether there was any. read_matrix reads the header first.
bool read_rows(Cursor& cursor, const std::vector<int>& columns, const CellReader& cell);
bool read_matrix(Cursor& cursor, const CellReader& cell);

}  // namespace p2pdoctor::parse
