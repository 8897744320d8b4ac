// Whether the arm could have got from the last trusted position to this one.
// It mirrors control/position_check.py.

#pragma once

#include <optional>

#include "cycle.hpp"
#include "noise.hpp"

namespace arm_controller {

enum class Verdict { GOOD, DROPPED, SHIFTED, SLIPPED, RESTARTED };

/// Unwraps angles, and drops a surprising position until the next ones explain it. They return to
/// the old track (a stray sample), stay beside it (a slip), or leave it ever farther (a blow).
class PositionCheck {
public:
  Cause slip;

  /// The verdict on q and v, `dt` after the trusted `last` and `speed`. It unwraps q.
  Verdict judge(const Noise &noise, double t, double dt, Vector &q, const Vector &v,
                const Vector &last, const Vector &speed) {
    using namespace position_check;
    const Vector tolerance = each([&](auto i) {
      if (!noise.is_known) return INITIAL_TOLERANCE * arm::RADIAN[i];
      return SIGMAS * noise.position[i] + 2 * noise.resolution[i] +
             LEAST_TOLERANCE * arm::RADIAN[i];
    });
    const double interval = t - seen_;
    seen_ = t;
    const Vector expected = last + dt * speed;
    if (!has_suspect_ && within(q - expected, tolerance)) {
      last_offset_ = {};
      return Verdict::GOOD;
    }
    if (!within(q, filled(FARTHEST))) return Verdict::DROPPED;
    q = unwrapped(q, last);
    const Vector offset = q - expected;
    const Vector excess = each([&](auto i) {
      double allowed =
          tolerance[i] + 2 * last_offset_[i] + std::abs(speed[i]) * (interval + JITTER);
      allowed += std::min(MOST_ACCELERATION * dt * dt / 2, MOST_DRIFT) * arm::RADIAN[i];
      // A change of velocity explains an offset in its own direction.
      const double explained = std::abs(v[i]) <= noise::FASTEST ? (v[i] - speed[i]) * dt : 0.0;
      return std::abs(offset[i]) - allowed - std::max(explained * sign(offset[i]), 0.0);
    });

    const std::size_t joint = worst(suspect_, tolerance);
    const double growth = has_suspect_ ? offset[joint] / suspect_[joint] : 0.0;
    if (0.5 < growth && growth < 1.5) return judge_lasting_offset(t, offset);
    const bool is_impact = growth >= 1.5 && within(q - last, dt * arm::FASTEST);
    has_suspect_ = !is_impact && largest(excess) > 0;
    if (!has_suspect_) {
      last_offset_ = each([&](auto i) { return std::abs(offset[i]); });
      return Verdict::GOOD;
    }
    suspect_ = offset;
    suspects_ = 1;
    since_ = t;
    return Verdict::DROPPED;
  }

  /// The first position, or the first after a gap, unwrapped. Nothing if it is no position.
  std::optional<Vector> place(double t, const Vector &q, const Vector *last, double gap) {
    if (!within(q, filled(position_check::FARTHEST))) return std::nullopt;
    has_suspect_ = false;
    seen_ = t;
    const Vector near = last ? unwrapped(q, *last) : q;
    return each([&](auto i) {
      const double slack = position_check::INITIAL_TOLERANCE * arm::RADIAN[i];
      // After a gap in which it could have made half a turn, only the driver knows where it is.
      if (last && slack + arm::FASTEST[i] * gap < PI) return near[i];
      // A driver may wrap an angle to ±π although the joint's range goes beyond.
      const double lower = arm::LOWER[i] - slack, upper = arm::UPPER[i] + slack;
      const double turned = q[i] + 2 * PI * (q[i] < lower ? 1 : q[i] > upper ? -1 : 0);
      return arm::TURNING[i] && lower <= turned && turned <= upper ? turned : q[i];
    });
  }

  /// Name the joint that has jumped.
  void describe_jump(const Vector &offset) {
    const std::size_t joint = worst(offset, arm::RADIAN);
    slip = {Cause::SLIP, joint, offset[joint]};
  }

  /// Whether the arm could have gone so far while no states came.
  bool could_reach(const Vector &offset, double gap) {
    const bool is_near =
        within(offset, position_check::INITIAL_TOLERANCE * arm::RADIAN + gap / 3 * arm::FASTEST);
    if (!is_near) describe_jump(offset);
    return is_near;
  }

private:
  Verdict judge_lasting_offset(double t, const Vector &offset) {
    using namespace position_check;
    suspect_ = offset;
    ++suspects_;
    const bool is_small = within(offset, SLIP * arm::RADIAN);
    has_suspect_ =
        is_small ? suspects_ < SMALL_SAMPLES : suspects_ < SLIP_SAMPLES || t - since_ < SLIP_TIME;
    if (has_suspect_) return Verdict::DROPPED;
    if (is_small) return Verdict::SHIFTED;
    describe_jump(offset);
    return Verdict::SLIPPED;
  }

  bool has_suspect_ = false;
  Vector suspect_{};      // the last dropped sample's offset from the track
  Vector last_offset_{};  // the last true offset: a hard acceleration goes on
  int suspects_ = 0;
  double since_ = 0.0, seen_ = 0.0;
};

}  // namespace arm_controller
