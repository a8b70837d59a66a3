#include "host/tools/soak/report/summary.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <span>

#include "host/core/files.h"
#include "host/tools/common/report.h"
#include "host/tools/soak/recovery.h"
#include "host/tools/soak/schedule.h"

namespace anygemm::host {

using namespace soak;

namespace {

struct Explanation {
  std::string_view event;
  std::string_view causes_and_cures;
};

Explanation explanation_of(Outcome outcome) {
  switch (outcome) {
    case Outcome::killed:
      return {"the computer, or this program, died",
              "A computer that switches off under load usually has a power supply that trips on the GPU's "
              "spikes. Give the card a power cable for each socket, cap its clock, or fit a larger supply. A "
              "load limit "
              "lowers the peaks, but promises no cure."};
    case Outcome::wrong_result:
      return {
          "the device computed a wrong result",
          "Undo any overclock or undervolt, and check the cooling. If the same element is wrong in every "
          "run, suspect the driver or anygemm instead: update the driver, and report it with this journal."};
    case Outcome::dropped_work:
      return {"the driver dropped work and reported success",
              "A watchdog may have reset the device. Look for a GPU reset in the system's log, try a shorter "
              "--time-budget, and update the driver."};
    case Outcome::device_lost:
      return {"the device was lost",
              "The driver reset the GPU, or it fell off the bus. The system's log (dmesg, or Windows' Event "
              "Viewer) says which. After a reset try a shorter --time-budget; otherwise check the power "
              "cables and undo "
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
      rates.gemms += result.products;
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
    for (const auto member :
         {&Reading::watts, &Reading::celsius, &Reading::megahertz, &Reading::hotspot_celsius,
          &Reading::memory_celsius, &Reading::busy_percent, &Reading::power_percent})
      peaks.*member = std::max(peaks.*member, reading.*member);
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
  const SoakDevice& device = summary.history->runs.back().device;
  const auto in = [](const std::string& place) { return place.empty() ? "" : " in " + place; };
  std::string text;
  for (const auto& [value, unit] : {std::pair(peaks.watts, " W" + in(device.power_of)),
                                    {peaks.power_percent, "% of the power limit"},
                                    {peaks.celsius, " C" + in(device.temperature_of)},
                                    {peaks.hotspot_celsius, " C at the hottest spot"},
                                    {peaks.memory_celsius, " C in the memory"},
                                    {peaks.megahertz, " MHz"},
                                    {peaks.busy_percent, "% busy"}}) {
    if (value) text += fmt::format("{}{:.0f}{}", text.empty() ? "at most " : ", ", *value, unit);
  }
  if (text.empty()) return "no readings, so the temperature was not watched";
  if (!peaks.celsius) {
    text += "; the temperature was not watched";
  } else if (!summary.was_temperature_watched) {
    text += " in the readings that there were";
  }
  return device.sensors.empty() ? text : text + " (" + device.sensors + ")";
}

// Empty if every sample has a temperature.
std::string unwatched_text(const History& history) {
  const std::vector<Sample>& samples = history.samples;
  const auto has_celsius = [](const Sample& sample) { return sample.reading.celsius.has_value(); };
  if (std::ranges::none_of(samples, has_celsius))
    return " The temperature was not watched: no sensor gave a reading.";
  const auto gap = std::ranges::find_if_not(samples, has_celsius);
  if (gap == samples.end()) return {};
  if (std::none_of(gap, samples.end(), has_celsius))
    return fmt::format(" The temperature was not watched from {} on: the sensor was lost.",
                       clock_text(gap->seconds));
  return fmt::format(" The temperature was not watched for part of the test, first at {}.",
                     clock_text(gap->seconds));
}

// Empty where the journal does not say.
std::string began_text(const Run& run) {
  constexpr uint64_t kYear3000 = 32503680000;  // gmtime may fail beyond it.
  if (run.unix_time == 0 || run.unix_time > kYear3000) return {};
  return fmt::format("{:%Y-%m-%d %H:%M} UTC{}", fmt::gmtime(static_cast<std::time_t>(run.unix_time)),
                     run.release.empty() ? "" : ", with anygemm " + run.release);
}

// The range is that of the plots. Most of it is matrices and pipelines, which steps take on purpose.
void add_memory_facts(const History& history, std::vector<std::pair<std::string, std::string>>& facts) {
  const auto add_range = [&](const char* label, auto Sample::*member) {
    std::vector<uint64_t> all;
    for (const Sample& sample : history.samples) {
      if (const std::optional<uint64_t> bytes = sample.*member) all.push_back(*bytes);
    }
    if (all.empty()) return;
    facts.emplace_back(label,
                       fmt::format("{} at first and {} at most, with the steps' matrices and pipelines",
                                   bytes_text(all.front()), bytes_text(std::ranges::max(all))));
  };
  add_range("host memory", &Sample::host_bytes);
  add_range("device memory", &Sample::device_bytes);
  const Finish finish = history.finish.value_or(Finish());
  facts.emplace_back(
      "leak check",
      fmt::format("saw a rise of {} on the host and {} on the device, while steps{} only repeated their work",
                  bytes_text(finish.host_growth_bytes), bytes_text(finish.device_growth_bytes),
                  history.runs.size() > 1 ? " of the last run" : ""));
}

std::string stored_text(const StoredProfile& stored) {
  if (!stored.now) return "none";
  if (!stored.before) return "new: " + limits_text(*stored.now);
  if (stored.now == stored.before) return "unchanged: " + limits_text(*stored.now);
  return fmt::format("was: {}; now: {}", limits_text(*stored.before), limits_text(*stored.now));
}

std::span<const StepRecord> latest_steps(const History& history) {
  return std::span(history.steps).subspan(history.first_step_of_schedule);
}

// Such as "120 GEMMs", or "120 GEMMs and 8 attentions".
std::string products_text(std::span<const StepRecord> steps) {
  uint64_t gemms = 0;
  uint64_t attentions = 0;
  for (const StepRecord& record : steps)
    (record.step.is_attention() ? attentions : gemms) += record.result.products;
  return counted(gemms, "GEMM") + (attentions != 0 ? " and " + counted(attentions, "attention") : "");
}

void advise_on_fault(SoakSummary& summary, const StepRecord& record) {
  const auto advise = [&](std::string_view text) {
    if (std::ranges::count(summary.advice, text) == 0) summary.advice.emplace_back(text);
  };
  const Outcome outcome = record.result.outcome;
  advise(explanation_of(outcome).causes_and_cures);
  if (!record.step.is_attention() || outcome == Outcome::too_hot || outcome == Outcome::memory_growth) return;
  advise(
      "A fault came in an attention step. The load limit and the time budget apply to attention, but the "
      "largest batch does not, so it is not lowered for this fault. If no limits hold, use a shorter "
      "context, or turn off flash attention in your engine.");
}

void advise_on_profile(SoakSummary& summary, const std::string& resume_command) {
  if (!summary.stored) {
    if (!summary.faults.empty() || summary.history->runs.back().settings.limits != SoakLimits()) {
      summary.advice.push_back("To make programs that use anygemm keep to the limits that held, run: " +
                               resume_command + " --accept-profile");
    }
    return;
  }
  const StoredProfile& stored = *summary.stored;
  if (stored.now == summary.profile) {
    summary.advice.push_back(
        "Programs that use anygemm on this device now keep to the limits that held. To lift them, delete " +
        path_text(stored.file));
  } else {
    summary.advice.push_back(
        fmt::format("The profile had limits below those that held, and keeps them. To raise them, delete {}, "
                    "then run: {}",
                    path_text(stored.file), resume_command));
  }
  if (stored.copy) summary.advice.push_back("The profile as it was is kept in " + path_text(*stored.copy));
}

void explain_pass(SoakSummary& summary) {
  const History& history = *summary.history;
  const StepCoverage coverage(history);
  const std::string products = products_text(latest_steps(history));
  const std::string batches =
      coverage.top_batch() != 0 ? fmt::format(", at batch sizes up to {}", coverage.top_batch()) : "";
  const auto last_fault =
      std::find_if(history.steps.rbegin(), history.steps.rend(),
                   [](const StepRecord& record) { return is_fault(record.result.outcome); });
  const auto lost = std::ranges::find(history.steps, Outcome::running,
                                      [](const StepRecord& record) { return record.result.outcome; });
  summary.verdict = Verdict::passed;
  if (last_fault == history.steps.rend()) {
    summary.headline = fmt::format("Passed: all {}{} were right{}{}.", products,
                                   products != products_text(history.steps) ? " under the last settings" : "",
                                   lost == history.steps.end() ? ", and the device stayed up" : "", batches);
  } else {
    const SoakLimits& limits = history.runs.back().settings.limits;
    summary.headline =
        fmt::format("Passed {}: at a load limit of {}%, {}. Then, at {}%, all {} were right{}.",
                    limits != last_fault->limits ? "under lower limits" : "on another attempt",
                    last_fault->limits.load_percent, explanation_of(last_fault->result.outcome).event,
                    limits.load_percent, products, batches);
  }
  if (coverage.has_shrunk_layers()) summary.headline += " The layers were smaller than a real model's.";
  if (coverage.has_shrunk_attention()) summary.headline += " The context of attention was shortened.";
  if (coverage.top_batch() != 0 && !history.runs.back().ladder_has_attention) {
    summary.advice.emplace_back(
        "An earlier release began this test, so its ladder had no attention. To test long contexts too, "
        "start a new test with another --out.");
  }
  if (lost != history.steps.end())
    summary.headline += fmt::format(" The journal has lost how step {} ended.", lost->number);
  summary.has_caveat = !summary.faults.empty() || coverage.has_shrunk_layers() ||
                       coverage.has_shrunk_attention() || lost != history.steps.end();
}

void explain_steps_left_out(SoakSummary& summary, const std::string& resume_command) {
  const StepCoverage coverage(*summary.history);
  const bool lacked_memory =
      std::ranges::any_of(latest_steps(*summary.history), [&](const StepRecord& record) {
        return record.result.outcome == Outcome::skipped && coverage.lacks(record.step);
      });
  summary.verdict = Verdict::incomplete;
  summary.headline = fmt::format(
      "Incomplete: {} of {} did not run, for lack of {}, so no limits are shown to hold.",
      coverage.steps_lacking(), counted(coverage.steps(), "step"), lacked_memory ? "memory" : "time");
  if (lacked_memory) summary.advice.emplace_back("Close other programs, or lower --memory.");
  summary.advice.push_back("To run the steps that were left out, run: " + resume_command);
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  return std::array{"passed", "incomplete", "interrupted", "failed"}.at(static_cast<size_t>(verdict));
}

SoakSummary summarize(const History& history, const std::string& resume_command,
                      const std::optional<StoredProfile>& stored) {
  SoakSummary summary{.history = &history,
                      .rates = rates_of(history),
                      .peaks = peaks_of(history),
                      .profile = limits_that_held(history),
                      .stored = stored};
  for (const StepRecord& record : history.steps) {
    summary.products += record.result.products;
    if (!is_fault(record.result.outcome)) continue;
    summary.faults.push_back(fault_text(record));
    advise_on_fault(summary, record);
  }
  const Outcome outcome = history.finish.value_or(Finish{.outcome = Outcome::killed}).outcome;
  if (summary.profile) {
    explain_pass(summary);
    advise_on_profile(summary, resume_command);
  } else if (outcome == Outcome::passed) {
    explain_steps_left_out(summary, resume_command);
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
  const std::string unwatched = unwatched_text(history);
  const bool is_software = history.runs.back().device.is_software.value_or(false);
  summary.was_temperature_watched = unwatched.empty();
  summary.headline += unwatched;
  if (is_software)
    summary.headline += " This is a software driver, which runs on the CPU: no GPU was tested.";
  summary.has_caveat = summary.has_caveat || !unwatched.empty() || is_software;
  return summary;
}

std::vector<std::pair<std::string, std::string>> facts_of(const SoakSummary& summary) {
  const History& history = *summary.history;
  const Run& run = history.runs.back();
  const Finish finish = history.finish.value_or(Finish());
  std::vector<std::pair<std::string, std::string>> facts{
      {"device", fmt::format("{} ({})", run.device.name, run.device.driver)}};
  if (const std::string began = began_text(history.runs.front()); !began.empty())
    facts.emplace_back("began", began);
  if (const std::string resumed = began_text(run); !resumed.empty() && history.runs.size() > 1)
    facts.emplace_back("last resumed", resumed);
  facts.emplace_back(
      "ran", fmt::format("{} in {}, {}, {}; the {}longest submission took {}{}", clock_text(history.seconds),
                         counted(history.runs.size(), "run"), counted(history.steps.size(), "step"),
                         products_text(history.steps), history.runs.size() > 1 ? "last run's " : "",
                         seconds_text(finish.longest_submission_seconds),
                         finish.longest_submission_seconds > run.settings.limits.budget_seconds
                             ? ", which is over the time budget"
                             : ""));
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
  add_memory_facts(history, facts);
  const SoakLimits& tried = run.settings.limits;
  facts.emplace_back(summary.profile ? "limits held" : "limits tried",
                     limits_text(summary.profile.value_or(
                         Profile{tried.load_percent, tried.budget_seconds, tried.max_batch})));
  if (summary.stored) facts.emplace_back("profile", stored_text(*summary.stored));
  return facts;
}

std::string fault_text(const StepRecord& record) {
  return fmt::format("In step {} ({}; load limit {}%), at {}, {}: {}.", record.number, describe(record.step),
                     record.limits.load_percent, clock_text(record.result.ended_at),
                     explanation_of(record.result.outcome).event, record.result.message);
}

std::string limits_text(const Profile& limits) {
  return fmt::format(
      "load limit {}%, {}, {}", limits.load_percent,
      limits.submission_seconds != kNoLimits.submission_seconds
          ? "time budget " + seconds_text(limits.submission_seconds)
          : "any time budget",
      limits.max_batch != 0 ? fmt::format("batches up to {}", limits.max_batch) : "any batch size");
}

std::string clock_text(double seconds) {
  const long long whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace anygemm::host
