// Whether the manager's periods say when the hardware was read.

#pragma once

namespace arm_controller {

/// A manager that is held up between reading and updating gives an old state with a new time, and
/// then the next state with almost no time, and more such cycles until it has caught up. Checks
/// that compare positions with velocities would take all that for a faulty sensor.
class Pace {
public:
  explicit Pace(double period) : usual_(period) {}

  /// Take in a cycle's period, and say whether its state can be checked against the last.
  bool is_regular(double period) {
    const bool was_late = is_late_;
    is_late_ = period > LEEWAY * usual_;
    const bool is_early = period < usual_ / LEEWAY;
    usual_ += (period - usual_) / MEMORY;
    return !was_late && !is_late_ && !is_early;
  }

private:
  static constexpr double LEEWAY = 2.5, MEMORY = 64;  // a factor, and cycles
  double usual_;
  bool is_late_ = false;
};

}  // namespace arm_controller
