#include "host/tools/tune/time_shares.h"

#include <algorithm>

namespace anygemm::host::tune {

TimeShares::Account& TimeShares::account_of(size_t shape) {
  accounts_.resize(std::max(accounts_.size(), shape + 1));
  return accounts_[shape];
}

void TimeShares::set_share(size_t shape, double share) { account_of(shape).share = share; }

void TimeShares::charge(size_t shape, double seconds) { account_of(shape).spent += seconds; }

double TimeShares::due_at(size_t shape) const {
  const Account& account = accounts_.at(shape);
  return (account.spent + turn_seconds_) / account.share;
}

std::vector<size_t> TimeShares::queue() const {
  std::vector<size_t> shapes;
  for (size_t shape = 0; shape < accounts_.size(); ++shape) {
    if (accounts_[shape].share > 0) shapes.push_back(shape);
  }
  std::ranges::stable_sort(shapes, {}, [this](size_t shape) { return due_at(shape); });
  return shapes;
}

}  // namespace anygemm::host::tune
