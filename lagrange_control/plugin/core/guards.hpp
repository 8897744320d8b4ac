// The conditions that stop the arm. It mirrors control/guards.py.

#pragma once

#include "cycle.hpp"
#include "tuning.hpp"

namespace arm_controller {

/// Watches speed, tracking error, time at an effort limit, and joints that do not move.
class Guards {
public:
  /// Why the arm must stop, if it must.
  Cause fault(const Tuning &tuning, const Cycle &cycle, bool at_limit) {
    saturated_for_ = at_limit ? saturated_for_ + cycle.dt : 0.0;
    if (saturated_for_ > arm::SATURATION_TIME) {
      saturated_for_ = 0.0;
      return {Cause::SATURATION, 0, arm::SATURATION_TIME};
    }
    const Vector max_error = tuning.max_tracking_error();
    const bool speed_is_fine = within(cycle.v, arm::MAX_SPEED);
    bad_cycles_ = speed_is_fine && within(cycle.e, max_error) ? 0 : bad_cycles_ + 1;
    if (bad_cycles_ < guards::CYCLES_TO_TRIP) return {};
    bad_cycles_ = 0;
    if (speed_is_fine) return limit_cause(Cause::TRACKING_ERROR, cycle.e, max_error);
    return limit_cause(Cause::SPEED, cycle.v, arm::MAX_SPEED);
  }

  /// A dead encoder looks like stiction, until the torque is more than friction can hold.
  Cause stuck(const Tuning &tuning, const Cycle &cycle, const Vector &still, const Vector &total) {
    if (!any(each([&](auto i) { return still[i] > 2 && cycle.v_d[i] != 0; }))) {
      is_watching_ = false;
      return {};
    }
    const Vector needed = tuning.dynamics.inverse_dynamics(cycle.q, cycle.v, cycle.a_d);
    const Vector torque = total - needed - friction(cycle.v_d, needed);  // the feedback
    if (!is_watching_) {
      start_ = torque;
      impulse_ = {};
      v_ = cycle.v;
    }
    for (std::size_t i = 0; i < N; ++i) {
      const bool is_stuck =
          still[i] > 0 && cycle.v_d[i] != 0 && std::abs(cycle.v[i] - v_[i]) < 1e-6;
      if (!is_stuck) start_[i] = torque[i];
      const double excess = std::max(std::abs(torque[i] - start_[i]) - arm::STICTION[i], 0.0);
      impulse_[i] = is_stuck ? impulse_[i] + excess * cycle.dt : 0.0;
    }
    v_ = cycle.v;
    const Vector inertia = tuning.lightest_inertia + tuning.law.extra_inertia;
    const Vector blind_impulse = guards::BLIND_SPEED * arm::RADIAN * inertia;
    is_watching_ = within(impulse_, blind_impulse);
    return is_watching_ ? Cause{} : limit_cause(Cause::STUCK, impulse_, blind_impulse);
  }

private:
  static Cause limit_cause(Cause::Kind kind, const Vector &values, const Vector &bounds) {
    const std::size_t joint = worst(values, bounds);
    return {kind, joint, std::abs(values[joint]), bounds[joint]};
  }

  int bad_cycles_ = 0;
  double saturated_for_ = 0.0;
  bool is_watching_ = false;
  Vector start_{}, impulse_{}, v_{};  // the torque when a joint stuck, and the impulse since
};

}  // namespace arm_controller
