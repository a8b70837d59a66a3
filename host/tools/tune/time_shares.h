#pragma once

#include <cstddef>
#include <vector>

// Divides the search's time among shapes in proportion to their shares, as weighted fair queueing does.
namespace anygemm::host::tune {

class TimeShares {
 public:
  // `turn_seconds` is about what one turn takes. A shape whose share is too small to earn that waits.
  explicit TimeShares(double turn_seconds) : turn_seconds_(turn_seconds) {}

  // Shapes are numbered from 0. One with a share of zero gets no turn.
  void set_share(size_t shape, double share);
  void charge(size_t shape, double seconds);

  // How long the search must have run for the shape to have earned its next turn.
  [[nodiscard]] double due_at(size_t shape) const;
  // The shapes that have a share, by that.
  [[nodiscard]] std::vector<size_t> queue() const;

 private:
  struct Account {
    double share = 0;
    double spent = 0;
  };

  Account& account_of(size_t shape);

  double turn_seconds_;
  std::vector<Account> accounts_;
};

}  // namespace anygemm::host::tune
