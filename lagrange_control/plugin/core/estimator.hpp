// From the samples that a driver gives to a state that a law can trust.
// It mirrors control/estimator.py.

#pragma once

#include "position_check.hpp"
#include "velocity_check.hpp"

namespace arm_controller {

/// Holds the last trusted state. A `frozen` joint keeps its position, and so gets no feedback.
class Estimator {
public:
  Vector q{}, v{};
  Mask frozen{};
  Vector still{};  // for how many samples each position has been the same
  Noise noise;
  PositionCheck positions;
  VelocityCheck velocities;

  /// Judge a sample, and keep it unless it is dropped. After a `gap` it may be anywhere.
  Verdict take(double t, const Vector &reading, const Vector &speed, bool gap) {
    if (!has_state_ || gap) return restart(t, reading, speed);
    const Mask same = each([&](auto i) { return reading[i] == reading_[i]; });
    // A frozen reading may come back anywhere.
    if (thaws(same, reading)) return restart(t, reading, speed);
    const double dt = t - t_;
    if (is_repeat(dt, same)) return Verdict::DROPPED;
    Vector position = reading;
    const Verdict verdict = positions.judge(noise, t, dt, position, speed, q, v);
    if (verdict == Verdict::DROPPED) return verdict;

    step_ = verdict == Verdict::GOOD ? position - q : dt * v;  // an offset is no motion
    v = velocities.judge(noise, dt, step_, v, speed);
    const Mask apart = velocities.compare(noise, dt, step_);
    for (std::size_t i = 0; i < N; ++i) {
      if (apart[i] && still[i] >= estimator::FROZEN_SAMPLES) {
        frozen[i] = true;
      } else if (apart[i]) {
        velocities.distrust(i);
      }
    }
    rest_frozen();
    q = position;
    reading_ = reading;
    t_ = t;
    dt_ = dt;
    noise.record(dt, q, v, velocities.estimated);
    return verdict;
  }

  Cause frozen_cause() const {
    const auto first = std::find(frozen.begin(), frozen.end(), true) - frozen.begin();
    return {Cause::FROZEN, static_cast<std::size_t>(first)};
  }

private:
  Verdict restart(double t, const Vector &reading, const Vector &speed) {
    const auto placed = positions.place(t, reading, has_state_ ? &q : nullptr, t - t_);
    if (!placed) return Verdict::DROPPED;
    q = *placed;
    v = velocities.restart(speed);
    rest_frozen();
    has_state_ = true;
    reading_ = reading;
    still = step_ = {};
    t_ = t;
    dt_ = 0.0;
    return Verdict::RESTARTED;
  }

  bool thaws(const Mask &same, const Vector &reading) {
    const Mask before = frozen;
    frozen = each([&](auto i) { return frozen[i] && (same[i] || !std::isfinite(reading[i])); });
    return frozen != before;
  }

  /// Whether a moving joint's reading is an old one. One that stays so is frozen.
  bool is_repeat(double dt, const Mask &same) {
    using namespace estimator;
    still = each([&](auto i) { return same[i] ? still[i] + 1 : 0.0; });
    const Mask halted = each([&](auto i) {
      const double speed = std::abs(v[i]), last = std::abs(step_[i]);
      return same[i] && speed > MOVING * arm::RADIAN[i] && last > 0.8 * speed * dt_ &&
             last > 3 * noise.resolution[i];
    });
    if (any(halted) && (++repeats_ < FROZEN_SAMPLES || dt < FROZEN_AFTER)) return true;
    repeats_ = 0;
    for (std::size_t i = 0; i < N; ++i) {
      if (halted[i] || (still[i] == noise::SILENT_SAMPLES && noise.has_vanished(i)))
        frozen[i] = true;
    }
    rest_frozen();
    return false;
  }

  void rest_frozen() {
    v = each([&](auto i) { return frozen[i] ? 0.0 : v[i]; });
  }

  bool has_state_ = false;
  Vector reading_{};  // q as it came, before unwrapping
  Vector step_{};     // the last change of position
  double t_ = 0.0, dt_ = 0.0;
  int repeats_ = 0;
};

}  // namespace arm_controller
