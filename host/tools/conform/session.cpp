#include "host/tools/conform/session.h"

#include <chrono>
#include <cstdlib>

#include "host/core/hash.h"

namespace anygemm::host::conform {

void Session::compile(const Requests& requests) {
  for (const auto& [request, options] : requests) {
    // The device keeps the pipelines.
    static_cast<void>(device_.prepare(request, options));
    say(word::kAlive);
  }
}

void Session::on_device(const std::function<void()>& work) {
  // After an exception the turn lasts until the result is in, so that the supervisor knows whom to blame.
  const auto start = std::chrono::steady_clock::now();
  say(word::kWantsTurn);
  if (next_line() != word::kGo) std::_Exit(EXIT_FAILURE);
  // The wait for other workers is not part of the case's time.
  result_.seconds -= std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  work();
  device_.wait();
  say(word::kEndsTurn);
}

std::vector<Judged> Session::run(const TestGemms& gemms) {
  std::vector<Judged> all;
  all.reserve(gemms.size());
  for (const TestGemm& gemm : gemms) all.push_back({gemm.make_case()});
  on_device([&] {
    for (size_t i = 0; i < gemms.size(); ++i) {
      cases::ResidentCase resident(device_, all[i].test_case);
      for (const Operand operand : gemms[i].packed) resident.pack(operand);
      all[i].output = resident.run_guarded(gemms[i].planning);
      say(word::kAlive);
    }
  });
  for (const Judged& one : all) judge(one.test_case, one.output);
  return all;
}

void Session::judge(const cases::Case& test_case, const cases::Output& output) {
  const cases::Verdict verdict = output.verdict(test_case);
  count_result();
  require(verdict.passed, verdict.message);
}

void Session::require(bool holds, const std::string& failure) {
  if (!holds && failures_++ == 0) result_.message = failure;
}

void Session::note_hash(const std::string& name, uint64_t hash) { result_.hashes[name] = hex(hash, 16); }

void Session::note_arithmetic(const std::string& name, const std::string& value) {
  result_.arithmetic.push_back({name, value});
}

}  // namespace anygemm::host::conform
