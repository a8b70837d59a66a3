#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "host/embedded/context.h"
#include "host/plan/plan.h"
#include "host/tools/tune/journal.h"

// Compiles the tuner's candidates in the background.
namespace anygemm::host::tune {

// Threads that compile candidates' pipelines while the device times others.
class Compilers {
 public:
  Compilers(const Context& context, std::shared_ptr<Journal> journal, unsigned threads);
  // Drops what waits. A compiler that does not return within a few seconds is left behind, and the next
  // run bans its candidate.
  ~Compilers();
  Compilers(const Compilers&) = delete;
  Compilers& operator=(const Compilers&) = delete;

  [[nodiscard]] bool has_room() const;
  [[nodiscard]] bool is_idle() const;
  // What one more candidate has so far added to the time that all threads need.
  [[nodiscard]] double seconds_per_candidate() const;
  // False if they are all on their way already. A candidate that the driver refuses is banned.
  bool add(const std::string& key, const std::vector<PipelineKey>& pipelines);
  // Until a candidate is done.
  void wait(std::chrono::milliseconds most) const;

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;  // The threads keep it, and through it the device, alive.
};

}  // namespace anygemm::host::tune
