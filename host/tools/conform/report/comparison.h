#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/tools/conform/results.h"

// The results of one device or many, side by side. Every form of output is made from this.

namespace anygemm::host {

// One device of one report.
struct Column {
  std::string file;
  const conform::Report* report = nullptr;
  const conform::DeviceReport* results = nullptr;

  // Such as "llvmpipe (LLVM 22.1.8, 256 bits), Mesa 26.2.6, masked to baseline".
  [[nodiscard]] std::string title() const;
  // Such as "FAILED: 2 cases failed, 140 passed, 12 skipped".
  [[nodiscard]] std::string headline() const;
};

// A value for each column.
template <typename Value>
struct Row {
  std::string name;
  std::vector<Value> values;
};

struct BitCounts {
  uint64_t hashes = 0;  // The portable cases that a device ran.
  uint64_t differing = 0;
};

struct Cell {
  enum class Tone { plain, good, bad, faint };
  std::string text;
  Tone tone = Tone::plain;
};

struct Comparison {
  // The reports must outlive it.
  explicit Comparison(std::vector<Column> given);

  // Empty if no portable case ran on two devices, and none differs between the kernels of one.
  [[nodiscard]] std::optional<bool> bits_agree() const;
  [[nodiscard]] bool passed() const;
  [[nodiscard]] std::string bits_text() const;
  // Everything but the skips. A row without values is a heading.
  [[nodiscard]] std::vector<Row<Cell>> table() const;

  std::vector<Column> columns;
  std::vector<Row<conform::Counts>> groups;
  std::vector<Row<uint64_t>> skips;  // By their reason.
  std::vector<Row<std::string>> arithmetic;
  std::vector<Row<const conform::SpeedResult*>> speed;  // Null where a report lacks the case.
  std::vector<BitCounts> bits;
  uint64_t shared_hashes = 0;  // Portable cases that ran on two devices or more.
  std::vector<std::string> differing_hashes;
};

std::vector<Column> columns_of(const conform::Report& report, const std::string& file);

}  // namespace anygemm::host
