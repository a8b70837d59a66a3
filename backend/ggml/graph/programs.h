// The programs of the graphs that have run, kept so that the next token lowers and records nothing.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "backend/ggml/graph/replay.h"
#include "backend/ggml/graph/snapshot.h"

namespace anygemm::plugin {

struct KeptProgram {
  Snapshot graph;
  Program program;
  std::unique_ptr<Replay> replay;
};

class Programs {
 public:
  // The program of this very graph, if nothing has been edited since.
  KeptProgram* find(const ggml_cgraph& graph);

  // The program of an earlier graph that differs from this one only in the sizes of these tensors.
  struct Relative {
    Program program;
    std::vector<const ggml_tensor*> resized;
  };
  // Takes out one in which only attention reads what was resized, as when the context has grown.
  std::optional<Relative> take_relative(const ggml_cgraph& graph);

  KeptProgram& keep(const ggml_cgraph& graph, Program program);
  void clear() { kept_.clear(); }

 private:
  std::unordered_map<uint64_t, KeptProgram> kept_;
};

}  // namespace anygemm::plugin
