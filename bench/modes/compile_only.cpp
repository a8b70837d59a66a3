// Compiles the benchmark's kernels without running them, so that a compiler's output can be inspected.
#include <iomanip>
#include <iostream>
#include <map>
#include <sstream>

#include "bench/modes/modes.h"
#include "bench/sides/device_side.h"
#include "bench/sides/peers.h"
#include "host/cpu/portable/levels.h"

namespace anygemm::bench {
namespace {

// The statistics layer writes to the same file, so each line leaves at once and whole.
template <typename... Parts>
void print_line(const Parts&... parts) {
  std::ostringstream line;
  ((line << '{') << ... << parts) << "}\n";
  std::cout << line.str() << std::flush;
}

class Compiler {
 public:
  explicit Compiler(const Options& options)
      : options_(options), device_({.device = options.device, .disk_cache = false}) {}

  bool run() {
    print_line("\"device\":", std::quoted(device_.facts().name),
               ",\"driver\":", std::quoted(device_.facts().driver_info));
    for (const RowGroup& group : line_up(options_.jobs, device_.facts())) {
      for (const PlannedRow& entry : group.entries) compile_entry(*group.subject, entry);
      if (std::ranges::count(group.job->peers, "ggml") != 0) compile_in_ggml(*group.subject);
    }
    return all_compiled_;
  }

 private:
  size_t number_of(const host::PipelineKey& key) {
    const auto [place, is_new] = numbers_.try_emplace(key, numbers_.size());
    if (!is_new) return place->second;
    print_line("\"compiling\":", place->second, ",\"module\":", std::quoted(key.module));
    try {
      std::ignore = device_.context().prepare({}, {}, {.pipelines = {key}});
    } catch (const host::Error& error) {
      std::cerr << error.what() << "\n";
      all_compiled_ = false;
    }
    return place->second;
  }

  void compile_entry(const BenchCase& subject, const PlannedRow& entry) {
    if (entry.refusal) {
      print_line("\"case\":", std::quoted(name_of(subject)),
                 ",\"refusal\":", std::quoted(entry.refusal->what()));
      return;
    }
    std::string numbers;
    for (const host::PipelineKey& key : entry.pipelines())
      numbers += (numbers.empty() ? "" : ",") + std::to_string(number_of(key));
    const auto [rows, columns, k] = entry.plan.tile;
    print_line("\"case\":", std::quoted(name_of(subject)),
               ",\"level\":", std::quoted(host::level_name(entry.level)),
               ",\"kernel\":", std::quoted(entry.plan.kernel), ",\"tile\":[", rows, ',', columns, ',', k,
               "],\"estimated_seconds\":", entry.plan.seconds, ",\"pipelines\":[", numbers, ']');
  }

  // ggml compiles a pipeline only when a case needs it. Its result is not looked at.
  void compile_in_ggml(const BenchCase& subject) {
    // A process of its own for each case, so that none of its pipelines is there already.
    const std::unique_ptr<Peer> ggml =
        open_ggml(identity_of(device_), options_.ggml_peer, options_.ggml_backends.front());
    print_line("\"case\":", std::quoted(name_of(subject)), ",\"ggml\":", std::quoted(ggml->version()));
    const CaseData data(subject, 0);
    std::vector<std::byte> result(data.inputs.workload().bytes(host::Operand::d));
    try {
      ggml->load(data)->compute(result);
    } catch (const std::runtime_error& error) {
      std::cerr << "ggml: " << error.what() << "\n";
    }
  }

  const Options& options_;
  host::Device device_;
  std::map<host::PipelineKey, size_t> numbers_;
  bool all_compiled_ = true;
};

}  // namespace

bool compile_jobs(const Options& options) { return Compiler(options).run(); }

}  // namespace anygemm::bench
