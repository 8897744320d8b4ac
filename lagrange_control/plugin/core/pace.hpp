// Whether the times of the samples say when the hardware was read. It mirrors control/pace.py.

#pragma once

#include <algorithm>
#include <cmath>

#include "constants.hpp"

namespace arm_controller {

/// A manager that is held up between reading and updating gives an old state with a new time, and
/// then new states with almost no time between them until it has caught up. Checks that compare
/// positions with velocities would take that for a faulty sensor.
class Pace {
public:
  double jitter = 0.0;  // s: how far the recent periods were from the usual one

  /// Take in the time of a first sample, or of one after a gap.
  void skip_to(double t) {
    last_ = t;
    late_ = 0.0;
  }

  /// Take in a sample's time. Zero if it is regular, or else the most time since the last.
  double uncertainty(double t) {
    const double period = t - last_, late_before = late_, usual = usual_ > 0 ? usual_ : period;
    last_ = t;
    if (count_ < pace::MEMORY) ++count_;
    usual_ += (period - usual_) / count_;
    jitter = std::max(jitter * (1 - 1.0 / pace::MEMORY), std::abs(period - usual));
    late_ = period > pace::LEEWAY * usual ? period : 0.0;
    const bool is_early = 0 < period && period < usual / pace::LEEWAY;
    return late_before > 0 || late_ > 0 || is_early ? late_before + period + usual : 0.0;
  }

private:
  double last_ = 0.0, usual_ = 0.0, count_ = 0.0;
  double late_ = 0.0;  // the last period, if it was late
};

}  // namespace arm_controller
