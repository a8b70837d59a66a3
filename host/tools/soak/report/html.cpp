#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <vector>

#include "host/tools/common/markup.h"
#include "host/tools/common/report.h"
#include "host/tools/soak/report/report.h"
#include "host/tools/soak/schedule.h"

// The soak test's HTML report, with its plots as inline SVG.

namespace anygemm::host {

using namespace soak;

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
.mean { fill: none; stroke: currentColor; stroke-width: 2.5; stroke-linecap: round }
.legend { display: flex; flex-wrap: wrap; gap: 0 1.5rem } .legend svg { width: 28px; height: 12px; margin-right: .4rem }
code { display: block; white-space: pre-wrap; background: var(--faint); padding: .3rem .5rem }
)";

constexpr const char* kPageEnd = "<p>Written by anygemm " ANYGEMM_VERSION ".</p>\n</html>\n";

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

// A value that stands for a span of time.
struct Mean {
  double from = 0;
  double to = 0;
  double value = 0;
};

// Empty if there is nothing to draw.
std::string plot(const History& history, const std::string& title, const Quantity& quantity,
                 const std::vector<Mean>& means = {}) {
  std::optional<double> largest;
  for (const Mean& mean : means) largest = std::max(largest.value_or(0), mean.value);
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
  auto next_run = history.runs.begin();
  for (const Sample& sample : history.samples) {
    // Hours may lie between two runs.
    for (; next_run != history.runs.end() && next_run->began_at < sample.seconds; ++next_run)
      is_drawing = false;
    const std::optional<double> value = quantity(sample);
    // The empty stroke makes a lone reading visible.
    if (value)
      svg += fmt::format("{}{:.1f} {:.1f}{}", is_drawing ? 'L' : 'M', x_of(sample.seconds), y_of(*value),
                         is_drawing ? "" : "h0");
    is_drawing = value.has_value();
  }
  svg += R"("/>)";
  for (const Mean& mean : means) {
    svg += fmt::format(R"(<path class="mean" d="M{:.1f} {:.1f}H{:.1f}"/>)", x_of(mean.from), y_of(mean.value),
                       x_of(mean.to));
  }
  for (const StepRecord& record : history.steps) {
    if (!is_fault(record.result.outcome)) continue;
    svg += fmt::format(
        R"(<line class="fault" x1="{0:.1f}" x2="{0:.1f}" y1="{1}" y2="{2}"><title>{3}</title></line>)",
        x_of(record.result.ended_at), kTop, kBottom, escaped(fault_text(record)));
  }
  return svg + "</svg></figure>\n";
}

// A sample's rate is zero until its step has verified a GEMM. Such samples are left out of the plot.
std::string rate_plot(const History& history) {
  const bool is_fast =
      std::ranges::any_of(history.samples, [](const Sample& sample) { return sample.flops >= 1e12; });
  const double unit = is_fast ? 1e12 : 1e9;
  std::vector<Mean> means;
  for (const StepRecord& record : history.steps) {
    const StepResult& result = record.result;
    if (result.verified_flops > 0)
      means.push_back({record.began_at, result.ended_at, result.verified_flops / unit});
  }
  return plot(
      history, is_fast ? "Verified rate, TFLOPS" : "Verified rate, GFLOPS",
      [&](const Sample& sample) {
        return sample.flops > 0 ? std::optional(sample.flops / unit) : std::nullopt;
      },
      means);
}

std::string legend(bool has_faults) {
  const auto key = [](std::string_view mark, std::string_view meaning) {
    return fmt::format(R"(<span><svg aria-hidden="true">{}</svg>{}</span>)", mark, meaning);
  };
  return "<p class=\"legend\">" +
         key(R"(<path class="curve" d="M2 6H26"/>)", "Readings, with a gap where there were none") +
         key(R"(<path class="mean" d="M2 6H26"/>)", "A step's verified rate, as in the table") +
         (has_faults ? key(R"(<line class="fault" x1="14" x2="14" y2="12"/>)", "A fault") : "") +
         "<span>Horizontal axis: the time under test, as [h:]m:ss</span></p>\n";
}

std::string plots(const SoakSummary& summary) {
  const History& history = *summary.history;
  const auto mebibytes = [](uint64_t bytes) { return static_cast<double>(bytes) / (1 << 20); };
  std::string html = "<h2>Over time</h2>\n" + legend(!summary.faults.empty()) + "<div class=\"plots\">\n" +
                     rate_plot(history);
  std::string missing;
  const auto add_sensor = [&](const std::string& name, const std::string& title,
                              std::optional<double> Reading::*member) {
    const std::string figure =
        plot(history, title, [&](const Sample& sample) { return sample.reading.*member; });
    if (figure.empty() && !name.empty()) missing += (missing.empty() ? "" : ", ") + name;
    html += figure;
  };
  const SoakDevice& device = history.runs.back().device;
  const auto of = [](const std::string& place) { return place.empty() ? "" : " of " + escaped(place); };
  // Few devices have the sensors without a name, so those are not missed.
  add_sensor(summary.peaks.power_percent ? "" : "power", "Power" + of(device.power_of) + ", W",
             &Reading::watts);
  add_sensor("", "Power, % of the limit", &Reading::power_percent);
  add_sensor("temperature", "Temperature" + of(device.temperature_of) + ", °C", &Reading::celsius);
  add_sensor("", "Temperature of the hottest spot, °C", &Reading::hotspot_celsius);
  add_sensor("", "Temperature of the memory, °C", &Reading::memory_celsius);
  add_sensor("clock", "Clock, MHz", &Reading::megahertz);
  add_sensor("", "Busy, %", &Reading::busy_percent);
  html += plot(history, "Host memory, MiB", [&](const Sample& sample) {
    return sample.host_bytes ? std::optional(mebibytes(*sample.host_bytes)) : std::nullopt;
  });
  html += plot(history, "Device memory, MiB",
               [&](const Sample& sample) { return mebibytes(sample.device_bytes); });
  html += "</div>\n";
  if (!missing.empty()) html += "<p>This device gave no readings of: " + missing + ".</p>\n";
  return html;
}

// A command comes last in its sentence, and must be copied with all its spaces.
std::string with_command_marked(std::string_view text) {
  const size_t command = text.find("anygemm soak --resume");
  if (command == std::string_view::npos) return escaped(text);
  return escaped(text.substr(0, command)) + "<code>" + escaped(text.substr(command)) + "</code>";
}

std::string list(std::string_view title, const std::vector<std::string>& items) {
  if (items.empty()) return {};
  std::string html = fmt::format("<h2>{}</h2>\n<ul>\n", title);
  for (const std::string& item : items) html += "<li>" + with_command_marked(item) + "</li>\n";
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
  // Only a pass without a caveat is green.
  const bool is_amber =
      summary.verdict == Verdict::incomplete || (summary.verdict == Verdict::passed && summary.has_caveat);
  std::string html =
      fmt::format("<section>\n<h1>Soak test of {}</h1>\n<p class=\"verdict {}\">{}</p>\n",
                  escaped(history.runs.back().device.name),
                  name_of(is_amber ? Verdict::interrupted : summary.verdict), escaped(summary.headline));
  html += list("What went wrong", summary.faults) + list("What to try next", summary.advice) +
          list("Notes", history.notes);
  return html + "<h2>Figures</h2>\n" + field_table(facts_of(summary)) + plots(summary) +
         steps_table(history) + "</section>\n";
}

}  // namespace

std::string soak_html(std::span<const SoakSummary> summaries) {
  std::string html = page_head("anygemm soak test", kStyle);
  for (const SoakSummary& summary : summaries) html += section(summary);
  return html + kPageEnd;
}

std::string unfinished_soak_html(const std::string& resume_command) {
  return page_head("anygemm soak test", kStyle) +
         "<h1>Soak test</h1>\n<p class=\"verdict interrupted\">No verdict: the test is still running, or it "
         "was cut off.</p>\n<p>" +
         with_command_marked(
             "If it is not running, its journal tells where it stopped. To see that and go on, run: " +
             resume_command) +
         "</p>\n" + kPageEnd;
}

}  // namespace anygemm::host
