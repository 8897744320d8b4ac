// Spreads the torque step of a change of mode or gains over time. It mirrors control/fade.py.

#pragma once

#include "vector.hpp"

namespace arm_controller {

/// An offset that dies out in a straight line. A new step adds to what is left of the last.
class Fade {
public:
  /// The next torque is to be the same as the last.
  void begin() { is_due_ = true; }

  /// The next torque is to act at once.
  void drop() {
    left_ = 0.0;
    is_due_ = false;
  }

  /// Fade in a change whose size is known.
  void add(const Vector &step) {
    offset_ = step + left_ * offset_;
    left_ = 1.0;
  }

  /// `torque`, plus what is left of the steps. There is no `last` torque in the first cycle.
  Vector apply(const Vector &torque, const Vector *last, double dt) {
    constexpr double duration = arm::TRANSITION_TIME;
    // Never twice running, or a change in every cycle would freeze the command.
    has_held_ = is_due_ && !has_held_;
    is_due_ = false;
    if (has_held_ && last && duration > 0) {
      offset_ = *last - torque;
      left_ = 1.0;
      return *last;
    }
    left_ = std::max(left_ - dt / std::max(duration, dt), 0.0);
    return left_ > 0 ? torque + left_ * offset_ : torque;
  }

private:
  Vector offset_{};
  double left_ = 0.0;
  bool is_due_ = false, has_held_ = false;
};

}  // namespace arm_controller
