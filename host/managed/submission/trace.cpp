#include "host/managed/submission/trace.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "host/core/error.h"
#include "host/core/files.h"
#include "host/core/json_string.h"
#include "host/core/output_stream.h"

namespace anygemm::host {
namespace {

using std::to_string;

constexpr std::string_view kEnding = "\n]}\n";

enum class Track : uint32_t { submissions = 1, kernels = 2, labels = 3 };
constexpr std::array<const char*, 3> kCategories{"submission", "kernel", "label"};

// Times are rounded once, so that one span ends exactly where the next begins.
int64_t nanoseconds(double seconds) { return std::llround(std::clamp(seconds, 0.0, 1e9) * 1e9); }

std::string microseconds(int64_t time) {
  return to_string(time / 1000) + "." + to_string(1000 + time % 1000).substr(1);
}

// Perfetto wants a thread's number to be unique among all processes.
std::string place(uint32_t device, Track track) {
  return R"("pid":)" + to_string(10 * device) + R"(,"tid":)" +
         to_string(10 * device + static_cast<uint32_t>(track));
}

std::string naming_event(const char* what, uint32_t device, Track track, std::string_view name) {
  return ",\n"
         R"({"ph":"M","name":")" +
         std::string(what) + R"(",)" + place(device, track) + R"(,"args":{"name":)" + json_string(name) +
         "}}";
}

std::string span_event(uint32_t device, Track track, std::string_view name, int64_t start, int64_t end,
                       const std::string& arguments) {
  return ",\n"
         R"({"ph":"X","cat":")" +
         std::string(kCategories.at(static_cast<size_t>(track) - 1)) + R"(","name":)" + json_string(name) +
         "," + place(device, track) + R"(,"ts":)" + microseconds(start) + R"(,"dur":)" +
         microseconds(std::max<int64_t>(end - start, 0)) + R"(,"args":{)" + arguments + "}}";
}

std::string note_event(std::string_view text, double time) {
  return R"({"ph":"i","s":"g","cat":"note","pid":0,"tid":0,"name":)" + json_string(text) + R"(,"ts":)" +
         microseconds(nanoseconds(time)) + "}";
}

}  // namespace

Trace::Trace(const std::filesystem::path& path, Log log, uint64_t most_bytes)
    : name_(path_text(path)), log_(std::move(log)), most_bytes_(most_bytes), file_(open_output(path)) {
  if (*file_) {
    is_seekable_ = file_->tellp() != std::streampos(-1);
    write(R"({"displayTimeUnit":"ms","otherData":{"program":"anygemm","format_version":)" +
          to_string(kFormatVersion) +
          R"(},"traceEvents":[)"
          "\n" +
          note_event("start", 0));
  }
  if (!*file_) {
    throw Error(Failure::invalid_argument,
                "the trace " + name_ + " cannot be written (" + last_error().message() + ")");
  }
}

Trace::~Trace() {
  if (!is_seekable_) *file_ << kEnding;
}

double Trace::time_of(Clock::time_point moment) const {
  return std::chrono::duration<double>(moment - began_).count();
}

void Trace::note(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  append(",\n" + note_event(text, time_of(Clock::now())));
}

uint32_t Trace::add_device(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  const uint32_t device = ++devices_;
  append(naming_event("process_name", device, Track::submissions, name) +
         naming_event("thread_name", device, Track::submissions, "submissions") +
         naming_event("thread_name", device, Track::kernels, "kernels") +
         naming_event("thread_name", device, Track::labels, "labels"));
  return device;
}

void Trace::add(uint32_t device, const Submitted& submission) {
  const std::string number = R"("submission":)" + to_string(submission.number);
  int64_t start = nanoseconds(submission.start);
  const int64_t end = nanoseconds(submission.start + submission.seconds);
  std::string events =
      span_event(device, Track::submissions, submission.name, start, end,
                 number + R"(,"estimated_us":)" + microseconds(nanoseconds(submission.estimated_seconds)) +
                     R"(,"load_percent":)" + to_string(submission.load_percent));
  int64_t label_start = start;
  for (auto next = submission.kernels.begin(); next != submission.kernels.end();) {
    const Kernel& kernel = *next++;
    const int64_t kernel_end = std::max(start, std::min(nanoseconds(submission.start + kernel.end), end));
    events += span_event(device, Track::kernels, kernel.name, std::exchange(start, kernel_end), kernel_end,
                         number + R"(,"workgroups":)" + to_string(kernel.workgroups));
    if (next != submission.kernels.end() && next->label == kernel.label) continue;
    if (!kernel.label.empty())
      events += span_event(device, Track::labels, kernel.label, label_start, kernel_end, number);
    label_start = kernel_end;
  }
  const std::scoped_lock lock(mutex_);
  append(events);
}

void Trace::append(const std::string& events) {
  if (has_stopped_) return;
  if (bytes_ + events.size() > most_bytes_) {
    write(",\n" + note_event("the trace is full, and ends here", time_of(Clock::now())));
    stop("has reached " + to_string(most_bytes_) + " bytes");
    return;
  }
  write(events);
  if (!*file_) stop("cannot be written");
}

// The next events overwrite the ending.
void Trace::write(const std::string& text) {
  *file_ << (is_seekable_ ? text + std::string(kEnding) : text) << std::flush;
  bytes_ += text.size();
  if (is_seekable_) file_->seekp(static_cast<std::streamoff>(bytes_));
}

void Trace::stop(const std::string& reason) {
  has_stopped_ = true;
  if (log_) log_(Severity::warning, "the trace " + name_ + " " + reason + ", and ends early");
}

}  // namespace anygemm::host
