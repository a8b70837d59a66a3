// The plugin finds ggml_version and a few of anygemm's functions in the test program first. That lets the
// tests watch its calls and make them fail, with nothing in the plugin that knows of tests.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace anygemm::test {

// A slice that had a workspace. Barriers and submissions both order work, so `fences` counts both.
struct WorkspaceUse {
  uint64_t workspace, output;
  uint64_t fences_before, fences_after;
};

// Stands in for the device's clock, and for what the library learns from it.
struct Clock {
  double slowness = 0;  // What submissions take over their nominal time. With 0 the real clock counts.
  double longest_seconds = 0, total_seconds = 0;
  std::map<std::string, double> learnt;  // By the kind of submission.
};

struct Spy {
  uint64_t dispatches = 0;
  uint64_t barriers = 0;
  uint64_t pipelines = 0;
  uint64_t submissions = 0;
  uint32_t most_workgroups = 0;
  uint64_t attention_plans = 0;
  std::vector<WorkspaceUse> workspace_uses;
  Clock clock;

  bool loses_device = false;
  uint64_t transfer_submissions = 0;  // They go to the one queue that a software driver has.
  bool drops_next_dispatch = false;
  const char* ggml_version = nullptr;

  std::string errors, warnings, debug_log;  // What ggml's log was told.
};

Spy& spy();

}  // namespace anygemm::test
