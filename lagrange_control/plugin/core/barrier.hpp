// Repulsion from the position limits. It mirrors control/barrier.py.

#pragma once

#include "cycle.hpp"
#include "tuning.hpp"

namespace arm_controller {

/// A critically damped spring at each limit, which only ever pushes inwards.
///
/// Towards the upper wall the acceleration is min(0, ω²(wall − q) − 2ω v), so a fast joint is
/// braked early and a slow one is left alone. The spring's travel is capped, so that an arm found
/// outside its limits is eased back.
class Barrier {
public:
  explicit Barrier(const Tuning &tuning) : tuning_(tuning) {}

  /// Whether any joint may feel the repulsion before it is asked again.
  bool is_near(const Cycle &cycle) const {
    return any(each([&](auto i) {
      const double time = 2 / omega(i) + barrier::LOOK_PERIOD + 2 * cycle.dt;
      const double ahead = cycle.q[i] + time * cycle.v[i];
      return ahead < arm::LOWER_WALL[i] || ahead > arm::UPPER_WALL[i];
    }));
  }

  /// A reference may go all the way to a limit, so what it would feel itself is taken off.
  /// Without one, the walls are at the limits, which leaves an arm at rest near one alone.
  Vector torque(const Cycle &cycle, bool has_reference) const {
    const Vector a = each([&](auto i) {
      if (!has_reference) return push(i, cycle.q[i], cycle.v[i], arm::LOWER[i], arm::UPPER[i]);
      const double lower = arm::LOWER_WALL[i], upper = arm::UPPER_WALL[i];
      const double felt = push(i, cycle.q[i], cycle.v[i], lower, upper);
      const double allowed = push(i, cycle.q_d[i], cycle.v_d[i], lower, upper);
      return felt - clip(allowed, std::min(felt, 0.0), std::max(felt, 0.0));
    });
    return tuning_.dynamics.mass_matrix(cycle.q) * a + tuning_.calm.extra_inertia * a;
  }

private:
  double omega(std::size_t i) const { return 0.7 * tuning_.calm.omega[i]; }

  double push(std::size_t i, double q, double v, double lower, double upper) const {
    const double ahead = 2 / omega(i) * v, travel = arm::BARRIER_TRAVEL[i];
    const double down = std::min(std::max(upper - q, -travel) - ahead, 0.0);
    const double up = std::max(std::min(lower - q, travel) - ahead, 0.0);
    return omega(i) * omega(i) * (down + up);
  }

  const Tuning &tuning_;
};

}  // namespace arm_controller
