// WorkerProcess on Windows. The file is empty elsewhere, for the linter.
#ifdef _WIN32

#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <system_error>
#include <utility>

#include "host/tools/conform/process.h"

namespace anygemm::host::conform {
namespace {

constexpr DWORD kPipeBytes = 65536;

void require(bool succeeded) {
  if (succeeded) return;
  throw std::system_error(static_cast<int>(GetLastError()), std::system_category(),
                          "cannot start a worker process");
}

struct Closer {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, Closer>;

struct Pipe {
  Pipe() {
    HANDLE read_end = nullptr;
    HANDLE write_end = nullptr;
    require(CreatePipe(&read_end, &write_end, nullptr, kPipeBytes) != 0);
    reading.reset(read_end);
    writing.reset(write_end);
  }

  Handle reading;
  Handle writing;
};

HANDLE inheritable(const Handle& handle) {
  require(SetHandleInformation(handle.get(), HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) != 0);
  return handle.get();
}

std::wstring own_path() {
  std::wstring path(32768, L'\0');
  path.resize(GetModuleFileNameW(nullptr, path.data(), static_cast<DWORD>(path.size())));
  require(!path.empty());
  return path;
}

// A process in it dies with this one, and shows no dialog when it crashes.
Handle make_job() {
  Handle job(CreateJobObjectW(nullptr, nullptr));
  require(job != nullptr);
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
  require(SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits, sizeof limits) != 0);
  return job;
}

}  // namespace

struct WorkerProcess::State {
  Pipe requests;
  Pipe replies;
  Handle job = make_job();
  Handle process;

  [[nodiscard]] DWORD bytes_waiting() const {
    DWORD count = 0;
    return PeekNamedPipe(replies.reading.get(), nullptr, 0, nullptr, &count, nullptr) != 0 ? count : 0;
  }
};

WorkerProcess::WorkerProcess() : state_(std::make_unique<State>()) {
  STARTUPINFOW startup{};
  startup.cb = sizeof startup;
  startup.dwFlags = STARTF_USESTDHANDLES;
  startup.hStdInput = inheritable(state_->requests.reading);
  startup.hStdOutput = startup.hStdError = inheritable(state_->replies.writing);
  const std::wstring path = own_path();
  std::wstring command = L"\"" + path + L"\" conform --worker";
  PROCESS_INFORMATION started{};
  require(CreateProcessW(path.c_str(), command.data(), nullptr, nullptr, TRUE, 0, nullptr, nullptr, &startup,
                         &started) != 0);
  CloseHandle(started.hThread);
  state_->process.reset(started.hProcess);
  // Where that is not allowed, the worker still ends when its input does.
  AssignProcessToJobObject(state_->job.get(), started.hProcess);
  state_->requests.reading.reset();
  state_->replies.writing.reset();
}

WorkerProcess::~WorkerProcess() {
  TerminateProcess(state_->process.get(), 1);
  WaitForSingleObject(state_->process.get(), 5000);
}

void WorkerProcess::write(std::string_view text) {
  DWORD written = 0;
  WriteFile(state_->requests.writing.get(), text.data(), static_cast<DWORD>(text.size()), &written, nullptr);
}

std::string WorkerProcess::read() {
  std::string text(state_->bytes_waiting(), '\0');
  DWORD count = 0;
  if (!text.empty())
    ReadFile(state_->replies.reading.get(), text.data(), static_cast<DWORD>(text.size()), &count, nullptr);
  text.resize(count);
  return text;
}

std::optional<std::string> WorkerProcess::ending() {
  if (WaitForSingleObject(state_->process.get(), 0) != WAIT_OBJECT_0) return std::nullopt;
  DWORD status = 0;
  GetExitCodeProcess(state_->process.get(), &status);
  // An exception's code, such as that of an access violation, is known by its hexadecimal form.
  std::array<char, 48> text{};
  std::snprintf(text.data(), text.size(), "exited with status 0x%lX", static_cast<unsigned long>(status));
  return text.data();
}

// An anonymous pipe cannot be waited on.
void WorkerProcess::wait_for_any(std::span<WorkerProcess* const> processes, std::chrono::milliseconds most) {
  const auto deadline = std::chrono::steady_clock::now() + most;
  const auto has_news = [](WorkerProcess* process) {
    return process->state_->bytes_waiting() != 0 || process->ending().has_value();
  };
  while (std::ranges::none_of(processes, has_news) && std::chrono::steady_clock::now() < deadline) Sleep(1);
}

}  // namespace anygemm::host::conform

#endif
