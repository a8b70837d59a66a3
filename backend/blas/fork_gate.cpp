#include "backend/blas/fork_gate.h"

#include <chrono>

namespace anygemm::blas {
namespace {

// A driver may fork on a thread of its own while one of ours waits for it.
constexpr std::chrono::seconds kLongestWait{30};

thread_local bool has_a_pass = false;

}  // namespace

ForkGate::Pass::Pass(ForkGate& gate) : gate_(gate) {
  std::unique_lock lock(gate.mutex_);
  gate.changed_.wait(lock, [&] { return gate.forks_ == 0; });
  ++gate.passes_;
  has_a_pass = true;
}

ForkGate::Pass::~Pass() {
  has_a_pass = false;
  const std::scoped_lock lock(gate_.mutex_);
  --gate_.passes_;
  gate_.changed_.notify_all();
}

bool ForkGate::shut() {
  std::unique_lock lock(mutex_);
  ++forks_;
  // If this thread holds a pass, the driver itself is forking, to start a helper process.
  return !has_a_pass && changed_.wait_for(lock, kLongestWait, [this] { return passes_ == 0; });
}

void ForkGate::open() {
  const std::scoped_lock lock(mutex_);
  --forks_;
  changed_.notify_all();
}

}  // namespace anygemm::blas
