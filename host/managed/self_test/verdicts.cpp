#include "host/managed/self_test/verdicts.h"

#include <algorithm>
#include <span>
#include <sstream>
#include <string_view>
#include <utility>
#include <vector>

#include "host/core/files.h"
#include "host/core/text.h"
#include "host/plan/pipeline_variants.h"
#include "host/spirv/module_store.h"

namespace anygemm::host {
namespace {

constexpr std::string_view kHeading = "anygemm " ANYGEMM_VERSION_TEXT;
constexpr int kHexadecimal = 16;

}  // namespace

Verdicts::Verdicts(std::optional<CacheFile> file) : file_(std::move(file)) { merge_file(); }

Verdicts::Key Verdicts::key_of(const Plan& plan) {
  std::vector<uint64_t> checksums;
  for (const PipelineKey& pipeline : plan.pipelines) {
    const PipelineKey key = without_slicing(pipeline);
    checksums.push_back(checksum(std::as_bytes(std::span(key.constants)),
                                 spirv::find_module(spirv::library_modules(), key.module).hash));
  }
  std::ranges::sort(checksums);
  checksums.erase(std::unique(checksums.begin(), checksums.end()), checksums.end());
  return checksum(std::as_bytes(std::span(checksums)));
}

std::optional<bool> Verdicts::has_passed(Key key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = verdicts_.find(key);
  return found != verdicts_.end() ? std::optional(found->second.passed) : std::nullopt;
}

void Verdicts::store(Key key, const std::string& kernel, bool passed) {
  const std::scoped_lock lock(mutex_);
  // Threads may test one kernel side by side. A failure stands.
  verdicts_.try_emplace(key, Verdict{kernel, passed}).first->second.passed &= passed;
  if (!file_) return;
  merge_file();  // Another process may have added to it.
  std::string text = std::string(kHeading) + "\n";
  for (const auto& [each, verdict] : verdicts_)
    text +=
        (verdict.passed ? "passed " : "failed ") + hex(each, 2 * sizeof each) + " " + verdict.kernel + "\n";
  file_->save(std::as_bytes(std::span(text)));
}

bool Verdicts::is_first_report(Key key) {
  const std::scoped_lock lock(mutex_);
  return !std::exchange(verdicts_.at(key).is_reported, true);
}

std::string Verdicts::file_name() const { return file_ ? path_text(file_->path()) : ""; }

void Verdicts::merge_file() {
  if (!file_) return;
  const std::vector<std::byte> data = file_->load();
  std::istringstream lines(std::string(reinterpret_cast<const char*>(data.data()), data.size()));
  std::string heading;
  if (!std::getline(lines, heading) || heading != kHeading) return;
  for (std::string outcome, digits, kernel; lines >> outcome >> digits >> kernel;) {
    if (const std::optional<Key> key = number_in<Key>(digits, kHexadecimal))
      verdicts_.try_emplace(*key, Verdict{kernel, outcome == "passed"});
  }
}

}  // namespace anygemm::host
