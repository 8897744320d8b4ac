// Finds an oscillation that the loop keeps up, from the turning points of the velocity error.
// It mirrors control/oscillation.py.

#pragma once

#include <optional>

#include "constants.hpp"
#include "ring.hpp"
#include "vector.hpp"

namespace arm_controller {

struct Oscillation {
  std::size_t joint;
  double frequency;  // Hz
  double amplitude;  // of the velocity
  double growth;     // from one swing to the next
  bool swells;       // in every period
};

/// A swing runs from one extreme to the next. Regular ones that do not die out oscillate.
class OscillationDetector {
public:
  /// Judge from the next swing on.
  void clear() {
    for (Swings &swings : swings_) swings.clear();
  }

  /// Take in v_d − v. An amplitude below `least` is noise.
  std::optional<Oscillation> update(double t, const Vector &error, const Vector &v_d,
                                    const Vector &least) {
    std::optional<Oscillation> found;
    if (within(error + error, least))
      return found;  // between the extremes of any swing that counts
    for (std::size_t i = 0; i < N; ++i) {
      const double retreat = (extreme_[i].error - error[i]) * direction_[i];
      const bool has_turned = retreat > 2 * (least[i] + oscillation::RIPPLE * std::abs(v_d[i]));
      if (has_turned) {
        if (const auto here = turn(i)) found = here;
        direction_[i] = -direction_[i];
      }
      if (has_turned || retreat < 0) extreme_[i] = {error[i], t, v_d[i]};
    }
    return found;
  }

private:
  struct Extreme {
    double error, t, v_d;
  };
  struct Swing {
    double size, duration;
  };
  using Swings = Ring<Swing, oscillation::LASTING_SWINGS>;

  std::optional<Oscillation> turn(std::size_t i) {
    using namespace oscillation;
    const Extreme now = extreme_[i], before = turned_[i];
    const double size = std::abs(now.error - before.error), duration = now.t - before.t;
    turned_[i] = now;
    const bool was_asked_for = size < 1.5 * std::abs(now.v_d - before.v_d);
    if (was_asked_for || duration <= 0 || duration >= 0.5 / SLOWEST) {
      swings_[i].clear();
      return std::nullopt;
    }
    swings_[i].push({size, duration});
    for (const int count : {FEW_SWINGS, GROWING_SWINGS, LASTING_SWINGS}) {
      if (const auto found = judge(i, static_cast<std::size_t>(count))) return found;
    }
    return std::nullopt;
  }

  /// Whether the last `count` swings are an oscillation.
  std::optional<Oscillation> judge(std::size_t i, std::size_t count) const {
    using namespace oscillation;
    const Swings &swings = swings_[i];
    if (swings.size() < count) return std::nullopt;
    const std::size_t first = swings.size() - count;
    double time = 0.0, shortest = INF, longest = 0.0, least_growth = INF, most_growth = 0.0;
    for (std::size_t k = first; k < swings.size(); ++k) {
      time += swings[k].duration;
      shortest = std::min(shortest, swings[k].duration);
      longest = std::max(longest, swings[k].duration);
      if (k == first) continue;
      least_growth = std::min(least_growth, swings[k].size / swings[k - 1].size);
      most_growth = std::max(most_growth, swings[k].size / swings[k - 1].size);
    }
    if (longest > 3.01 * shortest) return std::nullopt;  // sampling makes them differ
    const double frequency = static_cast<double>(count) / (2 * time);
    const double amplitude = swings.back().size / 2;
    if (count == LASTING_SWINGS) {
      const auto period = [&](std::size_t k) { return swings[k].size + swings[k + 1].size; };
      if (period(count - 2) <= DECAY * std::max(period(0), period(3))) return std::nullopt;
      bool swells = true;
      for (std::size_t k = 2; k < count; ++k)
        swells = swells && swings[k].size > SWELL * swings[k - 2].size;
      return Oscillation{i, frequency, amplitude, 1.0, swells};
    }
    // An instability grows steadily, out of the noise. A few large swings may be a blow.
    const bool grows =
        least_growth > std::max(GROWTH, most_growth / 2.5) && frequency > SLOWEST_RINGING;
    if (!grows || (count != GROWING_SWINGS && swings[first].size >= SMALL)) return std::nullopt;
    return Oscillation{i, frequency, amplitude, least_growth, true};
  }

  Vector direction_ = filled(1.0);
  std::array<Extreme, N> extreme_{}, turned_{};
  std::array<Swings, N> swings_;
};

}  // namespace arm_controller
