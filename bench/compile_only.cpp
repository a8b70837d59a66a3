#include "bench/compile_only.h"

#include <iomanip>
#include <iostream>
#include <map>
#include <sstream>

#include "bench/lineup.h"
#include "bench/own_side.h"
#include "bench/peers/peers.h"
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
    for (const Group& group : line_up(options_.jobs, device_.facts())) {
      for (const Entry& entry : group.entries) compile_entry(*group.product, entry);
      if (std::ranges::count(group.job->peers, "ggml") != 0) compile_in_ggml(*group.product);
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

  void compile_entry(const Case& product, const Entry& entry) {
    if (entry.refusal) {
      print_line("\"case\":", std::quoted(name_of(product)),
                 ",\"refusal\":", std::quoted(entry.refusal->what()));
      return;
    }
    std::vector<host::PipelineKey> keys = entry.plan.pipelines;
    if (entry.packing)
      keys.insert(keys.end(), entry.packing->plan.pipelines.begin(), entry.packing->plan.pipelines.end());
    std::string numbers;
    for (const host::PipelineKey& key : keys)
      numbers += (numbers.empty() ? "" : ",") + std::to_string(number_of(key));
    const auto [rows, columns, depth] = entry.plan.tile;
    print_line("\"case\":", std::quoted(name_of(product)),
               ",\"level\":", std::quoted(host::level_name(entry.problem.determinism)),
               ",\"kernel\":", std::quoted(entry.plan.kernel), ",\"tile\":[", rows, ',', columns, ',', depth,
               "],\"estimated_seconds\":", entry.plan.seconds, ",\"pipelines\":[", numbers, ']');
  }

  // ggml compiles a pipeline only when a product needs it. Its result is not looked at.
  void compile_in_ggml(const Case& product) {
    // A process of its own for each case, so that none of its pipelines is there already.
    const std::unique_ptr<Peer> ggml =
        open_ggml(identity_of(device_), options_.ggml_peer, options_.ggml_backends.front());
    print_line("\"case\":", std::quoted(name_of(product)), ",\"ggml\":", std::quoted(ggml->version()));
    Workload workload(product, std::make_shared<Weights>(product, 0));
    try {
      ggml->load(workload)->compute(workload.result());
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
