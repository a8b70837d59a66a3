#include "host/tools/tune/compilers.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "host/core/error.h"

namespace anygemm::host::tune {
namespace {

constexpr std::chrono::seconds kLastWait{15};
constexpr size_t kWaitingPerThread = 3;

struct Order {
  std::string key;
  std::vector<PipelineKey> pipelines;
};

}  // namespace

struct Compilers::Shared {
  Shared(Context compiling, std::shared_ptr<Journal> progress)
      : context(std::move(compiling)), journal(std::move(progress)) {}

  void compile(const Order& order) const {
    journal->begin({&order.key, 1});
    try {
      std::ignore = context.prepare({}, {}, {.pipelines = order.pipelines});
      journal->end({&order.key, 1});
    } catch (const Error& error) {
      journal->ban(order.key, error.what());
    }
  }

  void work() {
    std::unique_lock lock(mutex);
    for (;;) {
      changed.wait(lock, [&] { return is_closing || !waiting.empty(); });
      if (is_closing) return;
      const Order order = std::move(waiting.front());
      waiting.pop_front();
      const auto place = in_hand.insert(order.key);
      lock.unlock();
      const auto start = std::chrono::steady_clock::now();
      try {
        compile(order);
      } catch (const std::exception&) {
        // The journal cannot be written, which the search is about to find out for itself.
      }
      lock.lock();
      busy_seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      ++compiled;
      in_hand.erase(place);
      for (const PipelineKey& pipeline : order.pipelines) ordered.erase(pipeline);
      changed.notify_all();
    }
  }

  Context context;
  std::shared_ptr<Journal> journal;
  std::vector<std::thread> threads;

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Order> waiting;
  std::multiset<std::string> in_hand;
  std::set<PipelineKey> ordered;
  double busy_seconds = 0;
  uint64_t compiled = 0;
  bool is_closing = false;
};

Compilers::Compilers(const Context& context, std::shared_ptr<Journal> journal, unsigned threads)
    : shared_(std::make_shared<Shared>(context, std::move(journal))) {
  for (unsigned i = 0; i < threads; ++i)
    shared_->threads.emplace_back([shared = shared_] { shared->work(); });
}

Compilers::~Compilers() {
  std::unique_lock lock(shared_->mutex);
  shared_->is_closing = true;
  shared_->changed.notify_all();
  const bool all_returned =
      shared_->changed.wait_for(lock, kLastWait, [&] { return shared_->in_hand.empty(); });
  lock.unlock();
  for (std::thread& thread : shared_->threads) all_returned ? thread.join() : thread.detach();
}

bool Compilers::has_room() const {
  const std::scoped_lock lock(shared_->mutex);
  return shared_->waiting.size() < kWaitingPerThread * shared_->threads.size();
}

bool Compilers::is_idle() const {
  const std::scoped_lock lock(shared_->mutex);
  return shared_->waiting.empty() && shared_->in_hand.empty();
}

double Compilers::seconds_per_candidate() const {
  const std::scoped_lock lock(shared_->mutex);
  const uint64_t parts = shared_->compiled * shared_->threads.size();
  return parts != 0 ? shared_->busy_seconds / static_cast<double>(parts) : 0;
}

bool Compilers::add(const std::string& key, const std::vector<PipelineKey>& pipelines) {
  const std::scoped_lock lock(shared_->mutex);
  Order order{.key = key};
  for (const PipelineKey& pipeline : pipelines) {
    if (!shared_->context.has_compiled(pipeline) && shared_->ordered.insert(pipeline).second)
      order.pipelines.push_back(pipeline);
  }
  if (order.pipelines.empty()) return false;
  shared_->waiting.push_back(std::move(order));
  shared_->changed.notify_all();
  return true;
}

void Compilers::wait(std::chrono::milliseconds most) const {
  std::unique_lock lock(shared_->mutex);
  shared_->changed.wait_for(lock, most);
}

}  // namespace anygemm::host::tune
