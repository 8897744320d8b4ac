// The control laws. They mirror control/laws/computed_torque.py and standby.py.

#pragma once

#include "cycle.hpp"
#include "tuning.hpp"

namespace arm_controller {

enum class Law { COMPUTED_TORQUE, STANDBY, FORWARD, BRAKE };

/// The state and the reference as they will be when the torque acts, `feedforward_lead` from now.
/// `late` is a low-pass of a_d, one lead behind. Unlike a derivative, it makes no spike of a step.
inline Cycle ahead(Cycle cycle, const Vector &late) {
  constexpr double lead = arm::FEEDFORWARD_LEAD;
  cycle.e_dot = cycle.e_dot - arm::VELOCITY_LAG * cycle.a_d;  // a late velocity is no error
  if (lead == 0) return cycle;
  if (!arm::ADDS_GRAVITY) cycle.q = cycle.q + lead * cycle.v_d;  // the arm's own is not late
  cycle.v = cycle.v + lead * cycle.a_d;
  cycle.v_d = cycle.v_d + lead * cycle.a_d;
  cycle.a_d = cycle.a_d + lead / (lead + cycle.dt) * (cycle.a_d - late);
  return cycle;
}

/// τ = M(q)(a_d + Kd ė + Kp e + Ki ∫e) + C(q, v) v + g(q) + friction(v_d).
///
/// With an exact model, each joint's error obeys ë + Kd ė + Kp e + Ki ∫e = 0, whatever the pose.
/// Friction comes from the reference, since a measured velocity is noise near zero.
inline Vector computed_torque(const Tuning &tuning, const Cycle &cycle, const Vector &integral) {
  const Gains &gains = tuning.law;
  const Vector feedback = gains.kd * cycle.e_dot + gains.kp * cycle.e + integral;
  // M a + C v + g is one Newton–Euler pass, with no need to form M or C.
  const Vector tau = tuning.dynamics.inverse_dynamics(cycle.q, cycle.v, cycle.a_d + feedback) +
                     gains.extra_inertia * feedback;
  return tau + friction(cycle.v_d, tau);
}

/// τ = g(q) − M(q) D v. With no target, nothing winds up while someone else moves the arm.
inline Vector standby(const Tuning &tuning, const Cycle &cycle) {
  const Vector slowing = each([&](auto i) {
    return -given_or(arm::STANDBY_DAMPING[i], tuning.calm.omega[i] / 3) * cycle.v[i];
  });
  return tuning.dynamics.inverse_dynamics(cycle.q, {}, slowing) +
         tuning.calm.extra_inertia * slowing;
}

}  // namespace arm_controller
