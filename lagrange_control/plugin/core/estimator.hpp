// From the samples that a driver gives to a state that a law can trust.
// It mirrors control/estimator.py.

#pragma once

#include "pace.hpp"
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

  /// Judge a sample, and keep it unless it is dropped. After a `gap` it may be far away.
  Verdict take(double t, const Vector &reading, const Vector &speed, bool gap) {
    if (!has_state_ || gap) {
      pace_.skip_to(t);
      return restart(t, reading, speed);
    }
    if (const double span = pace_.uncertainty(t); span > 0) {
      const Vector travel = each([&](auto i) { return 2 * span * std::abs(v[i]); });
      if (within(reading - reading_, travel + estimator::DRIFT * arm::RADIAN))
        return take_unchecked(t, reading, speed);
    }
    const Mask same = each([&](auto i) { return reading[i] == reading_[i]; });
    // A frozen reading has moved on meanwhile.
    if (thaws(same, reading)) return restart(t, reading, speed);
    const double dt = t - t_;
    if (is_repeat(dt, same, speed)) return Verdict::DROPPED;
    Vector position = reading - slip_;
    Verdict verdict = positions.judge(noise, t, dt, position, speed, q, v);
    if (verdict == Verdict::DROPPED) {
      // Zeros that happened to come first must not keep the true readings out.
      const bool is_position = within(position, filled(position_check::FARTHEST));
      if (noise.is_known || !within(reading_, {}) || !is_position) return verdict;
      positions.describe_jump(position - q);
      verdict = Verdict::SLIPPED;
    }
    // The track is worth more than a reading that has left it.
    if (verdict == Verdict::SLIPPED && noise.is_known) position = slipped(position, q + dt * v);

    step_ = verdict == Verdict::GOOD ? position - q : dt * v;  // an offset is no motion
    v = velocities.judge(noise, dt, step_, v, speed);
    const Mask apart = velocities.compare(noise, dt, step_, pace_.jitter);
    for (std::size_t i = 0; i < N; ++i) {
      if (!apart[i] || is_at_stop(i)) continue;
      if (still[i] >= estimator::FROZEN_SAMPLES) {
        frozen[i] = true;
      } else {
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

  /// Take the driver's word again, as someone who has looked at the arm asks.
  void accept_readings() {
    q = q + slip_;
    slip_ = {};
    frozen = {};
  }

  Cause frozen_cause() const {
    const auto first = std::find(frozen.begin(), frozen.end(), true) - frozen.begin();
    return {Cause::FROZEN, static_cast<std::size_t>(first)};
  }

private:
  /// Keep a sample whose time is uncertain, and start the checks again from it.
  Verdict take_unchecked(double t, const Vector &reading, const Vector &speed) {
    const Vector last = q, before = v;
    const double dt = t - t_;
    const double share = arm::VELOCITY_FILTER > 0 ? dt / (arm::VELOCITY_FILTER + dt) : 1.0;
    const Verdict verdict = restart(t, reading, speed);
    if (verdict != Verdict::RESTARTED) return verdict;
    // The restart has zeroed a velocity that it could not use, and the last one is nearer.
    v = each(
        [&](auto i) { return before[i] + (v[i] == speed[i] ? share * (v[i] - before[i]) : 0); });
    rest_frozen();
    // The arm's travel shows how old the state is. Left that old, it would kick the feedback.
    const Vector mean = 0.5 * (before + v);
    const double elapsed = dot(q - last, mean) / (dot(mean, mean) + estimator::TINY);
    q = q + clip(dt - elapsed, 0.0, dt) * v;
    return Verdict::GOOD;
  }

  Verdict restart(double t, const Vector &reading, const Vector &speed) {
    const auto placed = positions.place(t, reading - slip_, has_state_ ? &q : nullptr, t - t_);
    if (!placed) return Verdict::DROPPED;
    const bool is_possible = !has_state_ || positions.could_reach(*placed - q, t - t_);
    q = is_possible ? *placed : slipped(*placed, q);
    v = velocities.restart(speed);
    rest_frozen();
    has_state_ = true;
    reading_ = reading;
    still = step_ = {};
    t_ = t;
    dt_ = 0.0;
    return is_possible ? Verdict::RESTARTED : Verdict::SLIPPED;
  }

  Vector slipped(const Vector &position, const Vector &track) {
    slip_ = slip_ + position - track;
    return track;
  }

  bool is_at_stop(std::size_t i) const {
    const double room = std::min(std::abs(arm::LOWER[i] - q[i]), std::abs(arm::UPPER[i] - q[i]));
    return room <= estimator::AT_STOP * arm::RADIAN[i];
  }

  bool thaws(const Mask &same, const Vector &reading) {
    const Mask before = frozen;
    frozen = each([&](auto i) { return frozen[i] && (same[i] || !std::isfinite(reading[i])); });
    return frozen != before;
  }

  /// Whether a moving joint's reading is an old one. One that stays so is frozen.
  bool is_repeat(double dt, const Mask &same, const Vector &measured) {
    using namespace estimator;
    still = each([&](auto i) { return same[i] ? still[i] + 1 : 0.0; });
    const Mask halted = each([&](auto i) {
      const double speed = std::abs(v[i]), last = std::abs(step_[i]);
      const double moving = MOVING * arm::RADIAN[i] * std::max(1.0, dt_ / SHORT_PERIOD);
      // A new velocity of mere noise: the joint has stuck.
      const double now = std::abs(measured[i]);
      const bool is_noise = now > 0 && now < AT_REST_SIGMAS * noise.velocity[i];
      if (repeats_ < STICKING_SAMPLES && is_noise) return false;
      return same[i] && speed > moving && last > 0.8 * speed * dt_ &&
             last > 3 * noise.resolution[i] && !is_at_stop(i);
    });
    if (any(halted) && (++repeats_ < FROZEN_SAMPLES || dt < FROZEN_AFTER)) return true;
    repeats_ = 0;
    for (std::size_t i = 0; i < N; ++i) {
      if (halted[i] || (still[i] == noise::SILENT_SAMPLES && noise.has_stopped_varying(i)))
        frozen[i] = true;
    }
    rest_frozen();
    return false;
  }

  void rest_frozen() {
    v = each([&](auto i) { return frozen[i] ? 0.0 : v[i]; });
  }

  Pace pace_;
  bool has_state_ = false;
  Vector reading_{};  // q as it came, before unwrapping
  Vector slip_{};     // a jump of the readings, which is kept out of q
  Vector step_{};     // the last change of position
  double t_ = 0.0, dt_ = 0.0;
  int repeats_ = 0;
};

}  // namespace arm_controller
