// The stop: a friction brake that needs no knowledge of rotors or load. It mirrors
// control/brake.py.

#pragma once

#include "backwards.hpp"
#include "cycle.hpp"

namespace arm_controller {

/// τ = −k (M + J) v − z, within a bound. The spring z has stiffness k²(M + J)/3, and slips.
///
/// J is the inertia that the model lacks. It starts at zero, grows while a joint does not slow,
/// and falls when a joint rings. A joint's spring lets go when it first comes to rest, so that
/// nothing is pulled back. Once the arm is at rest the springs relax, until it follows them: a
/// wall does not make it follow, and a load does. M is that of the bare arm, since a payload that
/// is declared may not be there.
class Brake {
public:
  ReversedJointCheck backwards;

  Brake(const Cycle &cycle, double period, double softening)
      : backwards(cycle.t),
        lag_(std::max(arm::LONGEST_DELAY, period) + period / 2 + arm::VELOCITY_FILTER),
        softening_(softening),
        started_(cycle.t),
        q_(cycle.q),
        entry_(cycle.v),
        rest_at_(cycle.q),
        rest_since_(cycle.t) {
    rate_ =
        std::min(brake::RATE_TIMES_LAG / (arm::IS_HARDWARE ? 1.5 * lag_ : lag_), brake::FASTEST);
    for (std::size_t i = 0; i < N; ++i) {
      speed_[i] = std::abs(cycle.v[i]);
      is_arriving_[i] = speed_[i] > 2 * brake::STILL;
    }
  }

  /// The reading has jumped to q, and the arm has not.
  void skip_to(const Vector &q) {
    rest_at_ = rest_at_ + q - q_;
    q_ = q;
  }

  /// A joint rings. Damp all less, since any may be the cause.
  void soften(double t, double cut) {
    softening_ = std::max(softening_ / cut, brake::SOFTEST);
    scale_down(1 / cut);
    ceiling_ = extra_ + softening_ * arm::BARE_INERTIA;
    turned_ = filled(t);
  }

  /// Gravity `g`, plus the brake. `noise` is the velocity's standard deviation.
  Vector torque(const Cycle &cycle, const Vector &noise, const Vector &g) {
    const Dynamics bare;
    const double softening = std::sqrt(softening_), k = softening * rate_, dt = cycle.dt;
    const double roll_off = arm::IS_HARDWARE || softening < 1 ? brake::ROLL_OFF / k : 0.0;
    const Vector load = g - bare.gravity(cycle.q), still = brake::STILL * arm::RADIAN + 4 * noise;
    const Vector bound = each([&](auto i) { return arm::BRAKE_BOUND[i] + std::abs(load[i]); });
    const Vector acts = each([&](auto i) { return backwards.released[i] ? 0.0 : 1.0; });
    const Matrix inertia = (softening * bare.mass_matrix(cycle.q)).plus_diagonal(extra_);
    const Vector step = acts * (cycle.q - q_);
    q_ = cycle.q;
    v_ = v_ + dt / (roll_off + dt) * (cycle.v - v_);

    Vector damping = k * (inertia * (acts * v_));
    // All joints are cut alike. Cutting one alone would throw the light ones about.
    const std::size_t hardest = worst(damping, bound);
    // Stopping at rate k takes a torque rate of k² M v, which must stay within its limit.
    const double demand =
        largest(each([&](auto i) { return k * std::abs(damping[i]) / arm::TORQUE_RATE_LIMIT[i]; }));
    const double reach = 1 / std::sqrt(std::max(1.0, demand));
    const double share =
        std::min(1 / std::max(1.0, std::abs(damping[hardest]) / bound[hardest]), reach);
    damping = share * damping;
    const Vector held = damping + springs_ * filled(1.0);
    for (std::size_t j = 0; j < N; ++j) {
      const bool slips = held[j] * sign(step[j]) > 0.99 * bound[j],
                 arrives = has_arrived(j, still[j]);
      for (std::size_t i = 0; i < N; ++i) {
        if (!slips) springs_(i, j) += share * reach * k * k / 3 * inertia(i, j) * step[j];
        if (arrives) springs_(i, j) = 0.0;
      }
    }
    relax(cycle.t, dt);

    const Vector total = damping + springs_ * filled(1.0);
    const Vector braking =
        each([&](auto i) { return acts[i] * clip(-total[i], -bound[i], bound[i]); });
    const bool has_acted = cycle.t - started_ > 1.5 * lag_ + roll_off;
    Mask is_fast, is_saturated;
    for (std::size_t i = 0; i < N; ++i) {
      const bool steady = is_steady(i, cycle.t, cycle.v[i], still[i]);
      is_saturated[i] = std::abs(braking[i]) >= 0.95 * bound[i];
      const bool has_room = !is_saturated[i] && !backwards.released[i];
      const bool may_grow = cycle.t - turned_[i] > brake::GROW_AFTER && has_room;
      if (has_acted) grow(i, k, dt, may_grow && std::abs(v_[i]) > still[i]);
      is_fast[i] = steady && std::abs(cycle.v[i]) > brake::REVERSAL_SPEED * arm::RADIAN[i];
    }
    backwards.update(lag_ + roll_off, cycle.t, cycle.q, cycle.v, braking, is_fast, is_saturated);
    return each([&](auto i) { return backwards.unpowered[i] ? 0.0 : g[i] + braking[i]; });
  }

private:
  void grow(std::size_t i, double k, double dt, bool may_grow) {
    const double speed = std::abs(v_[i]);
    speed_[i] += (speed - speed_[i]) * -std::expm1(-k * dt);
    if (may_grow && speed > 0.85 * speed_[i]) {
      // A steady speed means a heavy rotor. A rising one means a load, which the spring takes.
      const double growth =
          speed > 1.15 * speed_[i] ? k / 4 : std::min(1.5 * k, brake::FASTEST_GROWTH);
      extra_[i] += (extra_[i] + softening_ * arm::BARE_INERTIA[i]) * std::expm1(growth * dt);
      ceiling_[i] *= std::exp(dt / brake::FORGET_TIME);
    }
    extra_[i] = std::min({extra_[i], ceiling_[i], arm::HEAVIEST_ROTOR[i]});
  }

  /// A joint that rings never slows for long, and its accelerations mean nothing.
  bool is_steady(std::size_t i, double t, double v, double still) {
    const double heading = std::abs(v) > still ? sign(v) : heading_[i];
    if (heading * heading_[i] < 0) turned_[i] = t;
    heading_[i] = heading;
    return t - turned_[i] > brake::STEADY_TIME;
  }

  /// True once, when a joint first comes to rest.
  bool has_arrived(std::size_t i, double still) {
    const bool arrived = is_arriving_[i] && v_[i] * entry_[i] <= 0;
    const bool is_driven = std::abs(v_[i]) > 1.1 * std::abs(entry_[i]) + still;  // by a load
    if (arrived || is_driven) is_arriving_[i] = false;
    return arrived;
  }

  void relax(double t, double dt) {
    using namespace brake;
    const double moved =
        largest(each([&](auto i) { return std::abs(q_[i] - rest_at_[i]) / arm::RADIAN[i]; }));
    const bool is_due = t - rest_since_ > REST_TIME;
    if (moved > (is_loaded_ || is_due ? DISTURBED : CREEP)) {
      rest_at_ = q_;
      rest_since_ = t;
      is_loaded_ = false;
    } else if (is_due && moved > CREEP) {
      is_loaded_ = true;
    } else if (is_due && !is_loaded_) {
      scale_down(std::exp(-dt / RELAX_TIME));
    }
  }

  void scale_down(double kept) {
    springs_ = kept * springs_;
    extra_ = kept * extra_;
  }

  double lag_, rate_ = 0.0, softening_, started_;
  Vector q_, entry_, rest_at_;
  double rest_since_;
  bool is_loaded_ = false;
  Matrix springs_{};  // a column for each joint's own travel
  Vector extra_{}, ceiling_ = filled(INF);
  Vector heading_{}, turned_ = filled(-INF);
  Vector v_{}, speed_{};  // each smoothed
  Mask is_arriving_{};
};

}  // namespace arm_controller
