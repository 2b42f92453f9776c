#pragma once

#include <deque>
#include <vector>

#include "conebeam/types.hpp"

namespace conebeam::alignment {

/// Anderson's acceleration of the iteration x ← x + f(x) (Walker and Ni, SIAM J. Numer. Anal. 49,
/// 1715, 2011). With the last few changes of x and f as the columns of ΔX and ΔF, it finds the γ
/// that minimises |f − ΔF γ|, and moves to x + f − (ΔX + ΔF) γ.
class Anderson {
 public:
  /// Only the first `leading` values of f count towards the norm |f − ΔF γ|.
  explicit Anderson(Index leading) : leading_(leading) {}

  std::vector<double> next(std::vector<double> x, std::vector<double> f);

 private:
  Index leading_;
  std::deque<std::vector<double>> points_;
  std::deque<std::vector<double>> steps_;
};

}  // namespace conebeam::alignment
