// Whether a driver's velocities agree with its positions, and an estimate where they do not.
// It mirrors control/velocity_check.py.

#pragma once

#include "noise.hpp"

namespace arm_controller {

/// A sudden change must show in the position at once, and ∫v must follow it over a window.
class VelocityCheck {
public:
  Mask estimated{}, distrusted{};

  /// Forget the past, and give the velocity of a sample that has none before it.
  Vector restart(const Vector &v) {
    reported_ = last_ = each(
        [&](auto i) { return std::abs(v[i]) <= arm::FASTEST[i] && !distrusted[i] ? v[i] : 0.0; });
    rejections_ = error_ = {};
    open_ = {};
    window_.clear();
    return last_;
  }

  /// The velocity to use, `dt` after it was `before`, given the position's `step`.
  Vector judge(const Noise &noise, double dt, const Vector &step, const Vector &before,
               const Vector &v) {
    using namespace velocity_check;
    const Vector tolerance =
        noise.is_known ? SIGMAS * noise.velocity + LEAST_TOLERANCE * arm::RADIAN : arm::FASTEST;
    const double smoothing = arm::VELOCITY_FILTER, share = dt / (smoothing + dt);
    if (!any(distrusted) && within(v - last_, tolerance)) {
      estimated = {};
      rejections_ = {};
      reported_ = last_ = v;
      return smoothing > 0 ? before + share * (v - before) : v;
    }
    const double lag = std::max(smoothing, ESTIMATE_TIME);
    const double most = std::max<double>(REJECTIONS, REJECTION_TIME / std::max(dt, 1e-4));
    return each([&](auto i) {
      const double estimate = (before[i] * lag + step[i]) / (lag + dt), mean = step[i] / dt;
      // Under a constant acceleration, the mean velocity changes by half of what the last does.
      const double shown = 3 * (mean - last_[i]);
      const double rough =
          tolerance[i] + (SIGMAS / 2.0 * noise.position[i] + noise.resolution[i]) / dt;
      const bool possible = std::abs(v[i]) <= noise::FASTEST;
      const bool sound =
          possible && std::abs(v[i] - last_[i] - shown / 2) <= std::abs(shown) / 2 + rough;
      rejections_[i] = sound || std::isnan(v[i]) || distrusted[i] ? 0 : rejections_[i] + 1;
      if (rejections_[i] > most) distrust(i);
      const bool used = sound && !distrusted[i];
      estimated[i] = !used;
      last_[i] = used ? v[i] : estimate;
      reported_[i] = used || (possible && distrusted[i]) ? v[i] : mean;
      return used ? before[i] + (v[i] - before[i]) * share : estimate;
    });
  }

  /// The joints whose velocity has not added up to their motion.
  Mask compare(const Noise &noise, double dt, const Vector &step, double jitter) {
    using namespace velocity_check;
    open_ = {open_.travel + step, open_.reported + dt * reported_, open_.time + dt};
    if (open_.time < EVERY) return {};
    const double elapsed = open_.time;
    window_.push(open_);
    error_ = error_ + (open_.travel - open_.reported);
    open_ = {};
    for (; static_cast<double>(window_.size()) > std::max(WINDOW / elapsed, 2.0);
         window_.drop_oldest()) {
      error_ = error_ - (window_[0].travel - window_[0].reported);
    }
    if (!any(distrusted) && within(error_, DRIFT * arm::RADIAN)) return {};
    return each([&](auto i) { return is_apart(noise, i, dt, elapsed, jitter) && noise.is_known; });
  }

  /// Estimate this joint's velocity, until the driver's has been right for a while.
  void distrust(std::size_t i) {
    distrusted[i] = true;
    agreed_for_[i] = 0.0;
  }

private:
  struct Span {
    Vector travel, reported;  // by the positions, and by ∫v
    double time;
  };
  static constexpr auto SPANS =
      static_cast<std::size_t>(velocity_check::WINDOW / velocity_check::EVERY) + 3;

  bool is_apart(const Noise &noise, std::size_t i, double dt, double elapsed, double jitter) {
    using namespace velocity_check;
    double net = 0.0, path = 0.0, slowest = INF, fastest = -INF;
    for (std::size_t k = 0; k < window_.size(); ++k) {
      const double travel = window_[k].travel[i];
      net += travel;
      path += std::abs(travel);
      slowest = std::min(slowest, travel / window_[k].time);
      fastest = std::max(fastest, travel / window_[k].time);
    }
    double floor = DRIFT * arm::RADIAN[i] + 2 * noise.largest_count(i) + SIGMAS * noise.position[i];
    floor += SIGMAS / 2.0 * noise.velocity[i] * std::sqrt(WINDOW * dt);
    const double lag =
        (DRIVER_LAG + dt / 2) * (fastest - slowest) + jitter * std::max(fastest, -slowest);
    const bool apart = std::abs(error_[i]) > floor + lag + SCALE_ERROR * path;
    if (!distrusted[i]) return apart;
    agreed_for_[i] = apart ? 0.0 : agreed_for_[i] + (std::abs(net) > 5 * floor ? elapsed : 0.0);
    distrusted[i] = agreed_for_[i] < TRUSTED_AFTER;
    return false;
  }

  Vector reported_{}, last_{}, rejections_{}, agreed_for_{};
  Span open_{};  // since the last comparison
  Ring<Span, SPANS> window_;
  Vector error_{};  // of ∫v, over the window
};

}  // namespace arm_controller
