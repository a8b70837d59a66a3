#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "host/managed/user_files/profile.h"
#include "host/tools/soak/records.h"

// What a finished soak test means, in figures and in plain words. All three reports are made from this.

namespace anygemm::host {

// From the best to the worst.
enum class Verdict { passed, incomplete, interrupted, failed };
std::string_view name_of(Verdict verdict);

// Of the steps that passed under the latest limits.
struct PatternRates {
  soak::Pattern pattern = soak::Pattern::ladder;
  uint64_t steps = 0;
  uint64_t gemms = 0;
  double verified_flops = 0;
  double unverified_flops = 0;
  double least_share = 0;  // The first rate over the second, in the step where that is lowest.
  double busy_share = 0;   // The share of the steps' time, set-up included, that the GEMMs alone take.
};

// What --accept-profile found in the device's profile, and what it left there.
struct StoredProfile {
  std::filesystem::path file;
  std::optional<Profile> before;
  std::optional<Profile> now;
  std::optional<std::filesystem::path> copy;  // Of the file as it was, if it was replaced.
};

struct SoakSummary {
  const soak::History* history = nullptr;
  Verdict verdict = Verdict::failed;
  std::string headline;
  bool has_caveat = false;  // The headline says what a pass does not show, or what came before it.
  bool was_temperature_watched = false;
  std::vector<std::string> faults;  // Of all runs.
  std::vector<std::string> advice;
  uint64_t products = 0;  // GEMMs and attentions.
  std::vector<PatternRates> rates;
  Reading peaks;  // With every reason for throttling that was seen, and the rise in ECC's counts.
  std::optional<Profile> profile;  // The limits that held.
  std::optional<StoredProfile> stored;
};

// `history` has finished, and outlives the result. `resume_command` is how the user would go on with it.
SoakSummary summarize(const soak::History& history, const std::string& resume_command,
                      const std::optional<StoredProfile>& stored);

// The summary's figures, each with a label.
std::vector<std::pair<std::string, std::string>> facts_of(const SoakSummary& summary);

std::string fault_text(const soak::StepRecord& record);
std::string limits_text(const Profile& limits);
std::string clock_text(double seconds);  // As in "4:05" or "1:04:05".

}  // namespace anygemm::host
