#include "host/cli/soak_html.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <vector>

#include "host/cli/markup.h"
#include "host/cli/report.h"
#include "host/stress/schedule.h"

namespace anygemm::host {

using namespace stress;

namespace {

constexpr std::string_view kStyle = R"(
.steps { overflow-x: auto; font-size: .85rem } .steps td { white-space: nowrap }
.number { text-align: right; font-variant-numeric: tabular-nums }
tr.fault { color: var(--bad); font-weight: 600 }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)); gap: 1rem 1.5rem }
figure { margin: 0 } figcaption { font-weight: 600 }
svg text { font-size: 12px; fill: currentColor }
.grid { stroke: var(--faint) } line.fault { stroke: var(--bad); stroke-width: 2; stroke-dasharray: 4 3 }
.curve { fill: none; stroke: var(--line); stroke-width: 1.6; stroke-linejoin: round; stroke-linecap: round }
)";

constexpr double kWidth = 480;
constexpr double kHeight = 190;
constexpr double kLeft = 46;
constexpr double kRight = kWidth - 24;
constexpr double kTop = 10;
constexpr double kBottom = kHeight - 24;
constexpr size_t kMostStepsUnfolded = 100;

// 1, 2 or 5 times a power of ten, such that five of them reach `largest`.
double round_tick(double largest) {
  const double power = std::pow(10, std::floor(std::log10(largest / 5)));
  for (const double multiple : {1.0, 2.0, 5.0}) {
    if (5 * multiple * power >= largest) return multiple * power;
  }
  return 10 * power;
}

double time_tick(double seconds) {
  for (const double tick : {1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800}) {
    if (6 * tick >= seconds) return tick;
  }
  return 3600 * std::ceil(round_tick(seconds / 3600));
}

using Quantity = std::function<std::optional<double>(const Sample&)>;

// Empty if no sample has the quantity.
std::string plot(const History& history, const std::string& title, const Quantity& quantity) {
  std::optional<double> largest;
  for (const Sample& sample : history.samples) largest = std::max(largest, quantity(sample));
  if (!largest) return {};
  const double tick = round_tick(*largest > 0 ? *largest : 1);
  const int ticks = std::max(static_cast<int>(std::ceil(*largest / tick)), 1);
  const double end = std::max(history.seconds, 1.0);
  const auto x_of = [&](double seconds) { return kLeft + (kRight - kLeft) * seconds / end; };
  const auto y_of = [&](double value) { return kBottom - (kBottom - kTop) * value / (tick * ticks); };

  std::string svg = fmt::format(
      R"(<figure><figcaption>{0}</figcaption><svg viewBox="0 0 {1} {2}" role="img" aria-label="{0}">)", title,
      kWidth, kHeight);
  for (int i = 0; i <= ticks; ++i) {
    svg += fmt::format(R"(<line class="grid" x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/>)"
                       R"(<text x="{3}" y="{2:.1f}" dy="4" text-anchor="end">{4:g}</text>)",
                       kLeft, kRight, y_of(i * tick), kLeft - 6, i * tick);
  }
  for (int i = 0; i * time_tick(end) <= end; ++i) {
    svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", x_of(i * time_tick(end)),
                       kHeight - 6, clock_text(i * time_tick(end)));
  }
  svg += R"(<path class="curve" d=")";
  bool is_drawing = false;
  for (const Sample& sample : history.samples) {
    const std::optional<double> value = quantity(sample);
    // The empty stroke makes a lone reading visible.
    if (value)
      svg += fmt::format("{}{:.1f} {:.1f}{}", is_drawing ? 'L' : 'M', x_of(sample.seconds), y_of(*value),
                         is_drawing ? "" : "h0");
    is_drawing = value.has_value();
  }
  svg += R"("/>)";
  for (const StepRecord& record : history.steps) {
    if (!is_fault(record.result.outcome)) continue;
    svg += fmt::format(
        R"(<line class="fault" x1="{0:.1f}" x2="{0:.1f}" y1="{1}" y2="{2}"><title>{3}</title></line>)",
        x_of(record.result.ended_at), kTop, kBottom, escaped(fault_text(record)));
  }
  return svg + "</svg></figure>\n";
}

std::string plots(const SoakSummary& summary) {
  const History& history = *summary.history;
  const bool is_fast =
      std::ranges::any_of(history.samples, [](const Sample& sample) { return sample.flops >= 1e12; });
  const auto mebibytes = [](uint64_t bytes) { return static_cast<double>(bytes) / (1 << 20); };
  std::string html = "<h2>Over time</h2>\n<div class=\"plots\">\n";
  html += plot(history, is_fast ? "Verified rate, TFLOPS" : "Verified rate, GFLOPS",
               [&](const Sample& sample) { return sample.flops / (is_fast ? 1e12 : 1e9); });
  std::string missing;
  const auto add_sensor = [&](const std::string& name, const char* title,
                              std::optional<double> Reading::*member) {
    const std::string figure =
        plot(history, title, [&](const Sample& sample) { return sample.reading.*member; });
    if (figure.empty()) missing += (missing.empty() ? "" : ", ") + name;
    html += figure;
  };
  add_sensor("power", "Power, W", &Reading::watts);
  add_sensor("temperature", "Temperature, °C", &Reading::celsius);
  add_sensor("clock", "Clock, MHz", &Reading::megahertz);
  html += plot(history, "Host memory, MiB", [&](const Sample& sample) {
    return sample.host_bytes ? std::optional(mebibytes(*sample.host_bytes)) : std::nullopt;
  });
  html += plot(history, "Device memory, MiB",
               [&](const Sample& sample) { return mebibytes(sample.device_bytes); });
  html += "</div>\n";
  if (!summary.faults.empty()) html += "<p>A dashed line marks a fault.</p>\n";
  if (!missing.empty()) html += "<p>This device gave no readings of: " + missing + ".</p>\n";
  return html;
}

std::string list(std::string_view title, const std::vector<std::string>& items) {
  if (items.empty()) return {};
  std::string html = fmt::format("<h2>{}</h2>\n<ul>\n", title);
  for (const std::string& item : items) html += "<li>" + escaped(item) + "</li>\n";
  return html + "</ul>\n";
}

std::string steps_table(const History& history) {
  std::string html = fmt::format(
      "<details{}><summary>Steps</summary><div class=\"steps\"><table>\n<tr><th>Step<th>Start<th>Load",
      history.steps.size() <= kMostStepsUnfolded ? " open" : "");
  for (const char* title : {"Limit", "Weights read", "Products", "Verified", "Unverified", "Share"}) {
    html += fmt::format("<th class=\"number\">{}", title);
  }
  html += "<th>Result\n";
  for (const StepRecord& record : history.steps) {
    const StepResult& result = record.result;
    html += fmt::format(R"(<tr{}><td>{}<td>{}<td title="{}">{})",
                        is_fault(result.outcome) ? " class=\"fault\"" : "", record.number,
                        clock_text(record.began_at), escaped(result.kernel), escaped(describe(record.step)));
    std::array<std::string, 6> cells{fmt::format("{}%", record.limits.load_percent)};
    if (result.unverified_flops > 0) {
      cells = {cells[0],
               bytes_text(result.weight_bytes),
               std::to_string(result.products),
               flops_text(result.verified_flops),
               flops_text(result.unverified_flops),
               fmt::format("{:.0f}%", 100 * result.verified_flops / result.unverified_flops)};
    }
    for (const std::string& cell : cells) html += "<td class=\"number\">" + cell;
    std::string outcome(name_of(result.outcome));
    std::ranges::replace(outcome, '_', ' ');
    html += fmt::format("<td title=\"{}\">{}\n", escaped(result.message), outcome);
  }
  return html + "</table></div></details>\n";
}

std::string section(const SoakSummary& summary) {
  const History& history = *summary.history;
  std::string html = fmt::format("<section>\n<h1>Soak test of {}</h1>\n<p class=\"verdict {}\">{}</p>\n",
                                 escaped(history.runs.back().device.name), name_of(summary.verdict),
                                 escaped(summary.headline));
  html += list("What went wrong", summary.faults) + list("What to try next", summary.advice) +
          list("Notes", history.notes);
  html += "<h2>Figures</h2>\n<table>\n";
  for (const auto& [label, value] : facts_of(summary))
    html += fmt::format("<tr><th>{}<td>{}\n", label, escaped(value));
  return html + "</table>\n" + plots(summary) + steps_table(history) + "</section>\n";
}

}  // namespace

std::string soak_html(std::span<const SoakSummary> summaries) {
  std::string html = page_head("anygemm soak test", kStyle);
  for (const SoakSummary& summary : summaries) html += section(summary);
  return html + "</html>\n";
}

}  // namespace anygemm::host
