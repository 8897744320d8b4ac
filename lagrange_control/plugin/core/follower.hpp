// The reference from the controller upstream, which knows nothing of stops or limits.

#pragma once

#include "cycle.hpp"
#include "tuning.hpp"

namespace arm_controller {

/// After a stop, that reference may be far from the arm. So the follower holds the arm where it is
/// until the reference comes to it, as it does when the next trajectory starts from the arm's
/// state.
class Follower {
public:
  Reference reference;
  bool is_following = false;

  /// Start again from the arm's own position.
  void hold(const Vector &q) {
    reference = {q, {}, {}};
    is_following = false;
    given_a_ = filled(UNSET);
    // An arm that is outside its limits may move back in.
    lower_ = each([&](auto i) { return std::min(arm::LOWER[i], q[i]) - slack(i); });
    upper_ = each([&](auto i) { return std::max(arm::UPPER[i], q[i]) + slack(i); });
  }

  /// Take in what is `given` for the time t, and say why if it cannot be followed.
  Cause take(const Tuning &tuning, double t, const Reference &given) {
    const Reference next = at_present(given, tuning.parameters.reference_lead, t - t_);
    const Vector step = next.q - reference.q;
    const Vector reach = tuning.max_tracking_error() + (t - t_) * arm::FASTEST;
    t_ = t;
    if (!is_following && !within(step, arm::PICK_UP * arm::RADIAN)) return {};
    is_following = true;
    for (std::size_t i = 0; i < N; ++i) {
      const double q = next.q[i];
      if (!std::isfinite(q + next.a[i]) || std::abs(next.v[i]) > noise::FASTEST)
        return {Cause::BAD_REFERENCE, i};
      if (std::abs(step[i]) > reach[i]) return {Cause::REFERENCE_JUMP, i, step[i]};
      if (q < lower_[i]) return {Cause::REFERENCE_LIMIT, i, q, arm::LOWER[i]};
      if (q > upper_[i]) return {Cause::REFERENCE_LIMIT, i, q, arm::UPPER[i]};
    }
    reference = next;
    return {};
  }

private:
  static double slack(std::size_t i) { return arm::PICK_UP * arm::RADIAN[i]; }

  /// The reference `lead` before the given one, which came `dt` after the last. A velocity or an
  /// acceleration that nobody writes is NaN, and counts as zero.
  Reference at_present(const Reference &given, double lead, double dt) {
    const Vector v = each([&](auto i) { return std::isnan(given.v[i]) ? 0.0 : given.v[i]; });
    const Vector a = each([&](auto i) { return std::isnan(given.a[i]) ? 0.0 : given.a[i]; });
    const double share = dt > lead ? lead / dt : lead > 0;
    const Vector now = all_finite(given_a_) ? a - share * (a - given_a_) : a;
    given_a_ = a;
    const Vector q = given.q - lead * v + lead * lead / 2 * a;
    return {unwrapped(q, reference.q), v - lead / 2 * (a + now), now};
  }

  Vector lower_{}, upper_{};
  Vector given_a_ = filled(UNSET);  // the last one
  double t_ = 0.0;
};

}  // namespace arm_controller
