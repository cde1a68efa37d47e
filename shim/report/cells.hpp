// A notebook's cells. Python knows each by the name of a temporary file, which tells the user
// nothing, so the kernel's extension tells the library their numbers and texts.
#pragma once

#include <map>
#include <optional>

#include "policies/frames.hpp"
#include "shim/host/locked.hpp"

namespace guard {

// Set by the first cell. From then on, a refusal is explained again only in another cell's run.
inline std::atomic<bool> is_in_notebook{false};

struct Cell {
  uint64_t number = 0;
  std::vector<std::string> lines;
};
using CellsByPath = Locked<std::map<std::string, Cell>>;

inline void name_cell(const std::string& path, Cell cell) {
  constexpr size_t most = 4096;
  const CellsByPath cells;
  if (cells->size() >= most) cells->clear();
  is_in_notebook = true;
  (*cells)[path] = std::move(cell);
}

struct CellLine {
  uint64_t number;  // of the cell's latest run
  std::string source;
};

inline std::optional<CellLine> find_cell(const Frame& frame) {
  if (!frame.is_python()) return std::nullopt;
  const CellsByPath cells;
  const auto found = cells->find(frame.path);
  if (found == cells->end()) return std::nullopt;
  const auto& [number, lines] = found->second;
  return CellLine{number, frame.position - 1 < lines.size() ? lines[frame.position - 1] : ""};
}

}  // namespace guard
