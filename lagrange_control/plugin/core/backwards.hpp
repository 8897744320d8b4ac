// Finds a joint that the brake speeds up, since it answers its command backwards.
// It mirrors control/backwards.py.

#pragma once

#include "constants.hpp"
#include "dynamics.hpp"

namespace arm_controller {

/// A push also speeds a braked joint up, so the brake is let go for a moment to tell them apart.
/// A pushed joint then gains acceleration, and a reversed one loses it. That one stays `released`.
/// If it falls faster than it would without any torque, it is `unpowered` too.
class ReversedJointCheck {
public:
  Mask released{}, unpowered{};

  explicit ReversedJointCheck(double t) : began_(t) {}

  /// The joints that have been found to be reversed.
  Mask joints() const {
    return each([&](auto i) { return failed_trials_[i] >= backwards::TRIALS; });
  }

  /// Take in a state, and the brake's torque. Each window waits for its torque to act.
  /// Only a joint that `is_fast`, and has been all through the window, is judged.
  void update(double lag, double t, const Vector &q, const Vector &v, const Vector &brake,
              const Mask &is_fast, const Mask &is_saturated) {
    was_fast_ = each([&](auto i) { return was_fast_[i] && is_fast[i]; });
    if (!is_marked_) {
      is_marked_ = t - began_ >= lag;
      then_ = t;
      v_then_ = v;
      return;
    }
    if (t - then_ < std::max(lag, backwards::SHORTEST_WINDOW)) return;
    began_ = t;
    is_marked_ = false;
    // In torques, the joints' accelerations are free of their coupling.
    const Dynamics bare;
    const Vector gravity = bare.gravity(q);
    const Vector net = bare.inverse_dynamics(q, v, 1 / (t - then_) * (v - v_then_)) - gravity;
    const Mask found = joints();
    for (std::size_t i = 0; i < N; ++i) {
      if (!found[i]) {
        try_joint(i, v[i], net[i] * sign(v[i]), brake[i], is_saturated[i]);
      } else if (was_fast_[i] && net[i] * gravity[i] < -gravity[i] * gravity[i]) {
        unpowered[i] = true;
      }
    }
    was_fast_ = is_fast;
  }

private:
  /// `along` is the net torque in the direction of motion.
  void try_joint(std::size_t i, double v, double along, double brake, bool is_saturated) {
    const bool eased = along < braked_net_[i];
    // A joint that has slowed under the brake is sound, at least until it has come to rest.
    const bool slowed = released[i] ? !eased : along < 0;
    cleared_[i] = (cleared_[i] || slowed) && was_fast_[i];
    failed_trials_[i] = was_fast_[i] && !slowed ? failed_trials_[i] + (released[i] ? 1 : 0) : 0;
    const bool gains_speed = was_fast_[i] && std::abs(v) > std::abs(v_then_[i]) && along > 0;
    const bool is_unchecked = (along > 0.95 * net_[i] || failed_trials_[i] > 0) && !cleared_[i];
    // One that outruns the full brake is tried again and again.
    const bool suspect =
        gains_speed && (is_unchecked || is_saturated) && brake * v < 0 && !released[i];
    braked_net_[i] = along - 0.3 * std::min(std::abs(brake), along);
    net_[i] = along > 0 ? along : INF;
    released[i] = suspect || failed_trials_[i] >= backwards::TRIALS;
  }

  double began_, then_ = 0.0;
  Vector v_then_{};
  bool is_marked_ = false;
  Mask cleared_{}, was_fast_ = each([](auto) { return true; });
  std::array<int, N> failed_trials_{};
  Vector net_ = filled(INF), braked_net_ = filled(INF);
};

}  // namespace arm_controller
