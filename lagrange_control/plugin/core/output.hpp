// From the torque that a law asks for to the command that is written. It mirrors control/output.py.

#pragma once

#include "cycle.hpp"
#include "tuning.hpp"

namespace arm_controller {

inline Matrix feedback_inertia(const Tuning &tuning, const Vector &q) {
  return tuning.dynamics.mass_matrix(q).plus_diagonal(tuning.law.extra_inertia);
}

/// The cycle with its errors shrunk, as if ω were γ ω, until the rate limit can keep up.
///
/// Feedback that outruns a limit on torque rate lags, and swings ever wider. Removing an error
/// takes torque rates of the order ω² M ė and ω³ M e, and γ keeps those below the limit.
inline Cycle within_reach(const Tuning &tuning, Cycle cycle) {
  if (!arm::IS_RATE_LIMITED) return cycle;
  const Matrix M = feedback_inertia(tuning, cycle.q);
  const auto demand = [&](const Vector &jerk) {
    const Vector rate = M * jerk;
    return largest(each([&](auto i) { return std::abs(rate[i]) / arm::TORQUE_RATE_LIMIT[i]; }));
  };
  const Gains &gains = tuning.law;
  const double damping = demand(0.75 * gains.kd * gains.kd * cycle.e_dot);
  const double stiffness = demand(2 * gains.kd * gains.kp * cycle.e);
  const double gamma = 1 / std::max({1.0, std::sqrt(damping), std::cbrt(stiffness)});
  cycle.e = gamma * gamma * cycle.e;
  cycle.e_dot = gamma * cycle.e_dot;
  return cycle;
}

/// `torque` within bounds, such that the joints that are not cut accelerate as they would.
///
/// Their torques include the coupling to an acceleration that the cut joints no longer make.
/// Left in, that would fling a light wrist about.
inline Vector cut(const Tuning &tuning, Vector torque, const Vector &low, const Vector &high,
                  const Vector &q) {
  const Matrix M = feedback_inertia(tuning, q);
  for (Mask is_cut{};;) {
    const Vector clipped = each([&](auto i) { return clip(torque[i], low[i], high[i]); });
    const Vector beyond =
        each([&](auto i) { return clipped[i] != torque[i] && !is_cut[i] ? M(i, i) : 0.0; });
    if (!(largest(beyond) > 0)) return clipped;
    // The heaviest first: the others may be beyond their bounds only through it.
    is_cut[worst(beyond, filled(1.0))] = true;
    torque = torque + M * solve(M, clipped - torque, is_cut);
  }
}

/// Keep `torque` within `feedback_limit` of what the model needs, and say whether it was cut.
inline bool cap_feedback(const Tuning &tuning, Vector &torque, const Cycle &cycle,
                         bool has_reference) {
  if (!arm::HAS_FEEDBACK_LIMIT) return false;
  Vector needed = has_reference ? tuning.dynamics.inverse_dynamics(cycle.q, cycle.v_d, cycle.a_d)
                                : tuning.dynamics.gravity(cycle.q);
  if (has_reference) needed = needed + friction(cycle.v_d, needed);
  if (within(torque - needed, arm::FEEDBACK_LIMIT) || !all_finite(torque)) return false;
  torque = cut(tuning, torque, needed - arm::FEEDBACK_LIMIT, needed + arm::FEEDBACK_LIMIT, cycle.q);
  return true;
}

/// The torque at the joints that a command gives.
inline Vector total_of(const Vector &command, const Vector &q) {
  return each([&](auto i) { return command[i] / arm::COMMAND_SCALE[i]; }) + added_by_arm(q);
}

/// Limits the total torque, subtracts what the arm adds, limits the rate of that, and scales.
class Output {
public:
  bool has_command = false;
  Vector command{};
  Vector total{};  // the torque that it gives at the joints
  bool at_effort_limit = false, saturated = false;

  /// Make the command for a finite total torque, `dt` after the last one.
  void update(const Tuning &tuning, const Vector &torque, const Vector &q, double dt,
              bool is_capped) {
    at_effort_limit = !within(torque, arm::EFFORT);
    saturated = at_effort_limit || is_capped;
    total = at_effort_limit ? cut(tuning, torque, -1 * arm::EFFORT, arm::EFFORT, q) : torque;
    Vector sent = total - added_by_arm(q);
    // No larger after a late cycle: the driver judges each step on its own.
    const Vector step = std::min(dt, tuning.period()) * arm::TORQUE_RATE_LIMIT,
                 change = sent - sent_;
    if (arm::IS_RATE_LIMITED && has_command && !within(change, step)) {
      // All joints are cut alike. Cutting one alone would throw the light ones about.
      const std::size_t i = worst(change, step);
      const Vector reachable = sent_ + step[i] / std::abs(change[i]) * change;
      total = total + reachable - sent;
      sent = reachable;
      saturated = true;
    }
    sent_ = sent;
    command = sent * arm::COMMAND_SCALE;
    has_command = true;
  }

private:
  Vector sent_{};  // our part of the total
};

}  // namespace arm_controller
