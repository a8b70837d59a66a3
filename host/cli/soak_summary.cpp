#include "host/cli/soak_summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "host/cli/report.h"
#include "host/stress/recovery.h"
#include "host/stress/schedule.h"

namespace anygemm::host {

using namespace stress;

namespace {

struct Explanation {
  std::string_view event;
  std::string_view causes_and_cures;
};

Explanation explanation_of(Outcome outcome) {
  switch (outcome) {
    case Outcome::killed:
      return {
          "the computer, or this program, died",
          "A computer that switches off under load usually has a power supply that trips on the GPU's "
          "spikes. "
          "Give the card a power cable for each socket, cap its clock, or fit a larger supply. A load limit "
          "lowers the peaks, but promises no cure."};
    case Outcome::wrong_result:
      return {"the device computed a wrong result",
              "Undo any overclock or undervolt, and check the cooling. If the same element is wrong in every "
              "run, "
              "suspect the driver or anygemm instead: update the driver, and report it with this journal."};
    case Outcome::dropped_work:
      return {"the driver dropped work and reported success",
              "A watchdog may have reset the device. Look for a GPU reset in the system's log, try a shorter "
              "--time-budget, and update the driver."};
    case Outcome::device_lost:
      return {
          "the device was lost",
          "The driver reset the GPU, or it fell off the bus. The system's log (dmesg, or Windows' Event "
          "Viewer) "
          "says which. After a reset try a shorter --time-budget; otherwise check the power cables and undo "
          "any overclock."};
    case Outcome::timeout:
      return {"the device hung",
              "Restart the computer before going on. Undo any overclock, and update the driver."};
    case Outcome::too_hot:
      return {"the GPU reached the temperature limit",
              "Let it cool, and check its fans and the airflow through the case. If this GPU is made to run "
              "hotter, raise --max-temperature."};
    case Outcome::ecc_error:
      return {"the GPU's memory had an error that ECC could not correct",
              "Undo any overclock of the memory. If it happens again, the card needs repair."};
    case Outcome::memory_growth:
      return {
          "the test's own use of memory kept growing",
          "This is a leak in the driver or in anygemm, not a fault of the hardware. Update the driver, and "
          "report it with this journal."};
    default:
      return {"the driver failed", "Update the driver. If that does not help, report it with this journal."};
  }
}

std::vector<PatternRates> rates_of(const History& history) {
  std::vector<PatternRates> all;
  for (const Pattern pattern : history.runs.back().settings.patterns) {
    PatternRates rates{.pattern = pattern};
    double flops = 0;
    double product_seconds = 0;
    double repeating_seconds = 0;
    double whole_seconds = 0;
    for (size_t index = history.first_step_of_schedule; index < history.steps.size(); ++index) {
      const StepRecord& record = history.steps[index];
      const StepResult& result = record.result;
      if (record.step.pattern != pattern || is_fault(result.outcome) || result.verified_flops <= 0) continue;
      const double share = result.verified_flops / result.unverified_flops;
      rates.least_share = ++rates.steps == 1 ? share : std::min(rates.least_share, share);
      rates.products += result.products;
      flops += result.unverified_flops * result.product_seconds;
      product_seconds += result.product_seconds;
      repeating_seconds += result.product_seconds / share;
      whole_seconds +=
          result.ended_at - (index != 0 ? history.steps[index - 1].result.ended_at : record.began_at);
    }
    if (rates.steps == 0) continue;
    rates.verified_flops = flops / repeating_seconds;
    rates.unverified_flops = flops / product_seconds;
    rates.busy_share = product_seconds / whole_seconds;
    all.push_back(rates);
  }
  return all;
}

// A count starts again from zero when the computer does.
void add_rise(std::optional<uint64_t>& total, std::optional<uint64_t>& last,
              const std::optional<uint64_t>& now) {
  if (!now) return;
  total = total.value_or(0) + *now - std::min(*now, last.value_or(*now));
  last = now;
}

Reading peaks_of(const History& history) {
  Reading peaks;
  Reading last;
  std::vector<std::string> reasons;
  for (const Sample& sample : history.samples) {
    const Reading& reading = sample.reading;
    peaks.watts = std::max(peaks.watts, reading.watts);
    peaks.celsius = std::max(peaks.celsius, reading.celsius);
    peaks.megahertz = std::max(peaks.megahertz, reading.megahertz);
    add_rise(peaks.corrected_errors, last.corrected_errors, reading.corrected_errors);
    add_rise(peaks.uncorrected_errors, last.uncorrected_errors, reading.uncorrected_errors);
    if (!reading.throttling) continue;
    if (!peaks.throttling) peaks.throttling = "";
    if (reading.throttling->empty() || std::ranges::count(reasons, *reading.throttling) != 0) continue;
    *peaks.throttling += (reasons.empty() ? "" : "; ") + *reading.throttling;
    reasons.push_back(*reading.throttling);
  }
  return peaks;
}

std::string sensors_text(const SoakSummary& summary) {
  const Reading& peaks = summary.peaks;
  std::string text;
  for (const auto& [value, unit] :
       {std::pair(peaks.watts, "W"), {peaks.celsius, "C"}, {peaks.megahertz, "MHz"}}) {
    if (value) text += fmt::format("{}{:.0f} {}", text.empty() ? "at most " : ", ", *value, unit);
  }
  if (text.empty()) return "none were found, so the temperature was not watched";
  if (!peaks.celsius) text += "; the temperature was not watched";
  return text + " (" + summary.history->runs.back().device.sensors + ")";
}

void explain_pass(SoakSummary& summary, const std::string& resume_command) {
  const History& history = *summary.history;
  uint64_t products = 0;
  for (size_t index = history.first_step_of_schedule; index < history.steps.size(); ++index) {
    products += history.steps[index].result.products;
  }
  summary.verdict = Verdict::passed;
  summary.headline = fmt::format("Passed{}: all {} products were right, and the device stayed up",
                                 summary.faults.empty() ? "" : " under lower limits", products);
  const bool has_climbed = std::ranges::count(history.runs.back().settings.patterns, Pattern::ladder) != 0;
  if (has_climbed && summary.profile)
    summary.headline += fmt::format(", at batch sizes up to {}", summary.profile->max_batch);
  summary.headline += ".";
  if (has_climbed && summary.profile &&
      summary.profile->max_batch < history.runs.back().settings.limits.max_batch) {
    summary.advice.emplace_back(
        "The ladder did not reach its top, so the profile's batch size may be lower than it need be.");
  }
  if (summary.profile_file) {
    summary.advice.push_back(
        "Programs that use anygemm on this device now keep to the limits that held. To lift them, delete " +
        *summary.profile_file);
  } else if (!summary.faults.empty() || history.runs.back().settings.limits != SoakLimits()) {
    summary.advice.push_back("To make programs that use anygemm keep to the limits that held, run: " +
                             resume_command + " --accept-profile");
  }
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  return std::array{"passed", "interrupted", "failed"}.at(static_cast<size_t>(verdict));
}

SoakSummary summarize(const History& history, const std::string& resume_command,
                      const std::optional<std::string>& profile_file) {
  SoakSummary summary{.history = &history,
                      .rates = rates_of(history),
                      .peaks = peaks_of(history),
                      .profile = limits_that_held(history),
                      .profile_file = profile_file};
  for (const StepRecord& record : history.steps) {
    summary.products += record.result.products;
    if (!is_fault(record.result.outcome)) continue;
    summary.faults.push_back(fault_text(record));
    const std::string_view cures = explanation_of(record.result.outcome).causes_and_cures;
    if (std::ranges::count(summary.advice, cures) == 0) summary.advice.emplace_back(cures);
  }
  const Outcome outcome = history.finish.value_or(Finish{.outcome = Outcome::killed}).outcome;
  if (outcome == Outcome::passed) {
    explain_pass(summary, resume_command);
  } else if (outcome == Outcome::interrupted) {
    summary.verdict = Verdict::interrupted;
    summary.headline =
        fmt::format("Interrupted after {}, too early for a verdict.", clock_text(history.seconds));
    summary.advice.push_back("To go on, run: " + resume_command);
  } else if (outcome == Outcome::skipped) {
    summary.headline = "Failed: there was too little memory for any step.";
    summary.advice.push_back("Close other programs, then run: " + resume_command);
  } else {
    summary.headline = fmt::format("Failed: {}.", explanation_of(outcome).event);
    summary.advice.push_back("To look for lower limits that hold, run: " + resume_command);
  }
  return summary;
}

std::vector<std::pair<std::string, std::string>> facts_of(const SoakSummary& summary) {
  const History& history = *summary.history;
  const Run& run = history.runs.back();
  const Finish finish = history.finish.value_or(Finish());
  std::vector<std::pair<std::string, std::string>> facts{
      {"device", fmt::format("{} ({})", run.device.name, run.device.driver)},
      {"ran",
       fmt::format("{}, {} steps, {} products; the longest submission took {}", clock_text(history.seconds),
                   history.steps.size(), summary.products, seconds_text(finish.longest_submission_seconds))}};
  for (const PatternRates& rates : summary.rates) {
    facts.emplace_back(
        name_of(rates.pattern),
        fmt::format("{} verified, {:.1f}% of {} unverified (lowest step {:.1f}%; {:.1f}% with set-up)",
                    flops_text(rates.verified_flops), 100 * rates.verified_flops / rates.unverified_flops,
                    flops_text(rates.unverified_flops), 100 * rates.least_share, 100 * rates.busy_share));
  }
  const Reading& peaks = summary.peaks;
  facts.emplace_back("sensors", sensors_text(summary));
  if (peaks.throttling)
    facts.emplace_back("throttling", peaks.throttling->empty() ? "none" : *peaks.throttling);
  if (peaks.corrected_errors && peaks.uncorrected_errors) {
    facts.emplace_back("ECC errors", fmt::format("{} corrected, {} not", *peaks.corrected_errors,
                                                 *peaks.uncorrected_errors));
  }
  facts.emplace_back("memory growth",
                     fmt::format("{} on the host, {} on the device", bytes_text(finish.host_growth_bytes),
                                 bytes_text(finish.device_growth_bytes)));
  if (summary.profile) facts.emplace_back("limits held", limits_text(*summary.profile));
  return facts;
}

std::string fault_text(const StepRecord& record) {
  return fmt::format("In step {} ({}; load limit {}%), at {}, {}: {}.", record.number, describe(record.step),
                     record.limits.load_percent, clock_text(record.result.ended_at),
                     explanation_of(record.result.outcome).event, record.result.message);
}

std::string limits_text(const Profile& limits) {
  return fmt::format(
      "load limit {}%, time budget {}, {}", limits.load_percent, seconds_text(limits.submission_seconds),
      limits.max_batch != 0 ? fmt::format("batches up to {}", limits.max_batch) : "any batch size");
}

std::string flops_text(double flops) {
  if (flops >= 999.5e12) return fmt::format("{:.0f} TFLOPS", flops / 1e12);
  if (flops >= 999.5e9) return fmt::format("{:.3g} TFLOPS", flops / 1e12);
  return flops >= 999.5e6 ? fmt::format("{:.3g} GFLOPS", flops / 1e9)
                          : fmt::format("{:.3g} MFLOPS", flops / 1e6);
}

std::string clock_text(double seconds) {
  const long long whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace anygemm::host
