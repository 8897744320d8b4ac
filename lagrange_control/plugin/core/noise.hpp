// How rough a driver's readings are, learnt from the readings. It mirrors control/noise.py.

#pragma once

#include "constants.hpp"
#include "ring.hpp"
#include "vector.hpp"

namespace arm_controller {

class Noise {
public:
  Vector position{}, velocity{};  // standard deviations
  Vector resolution{};            // the encoder's step: zero until a joint has moved
  bool is_known = false;

  /// Take in a trusted state. `estimated` marks velocities that come from positions.
  void record(double dt, const Vector &q, const Vector &v, const Mask &estimated) {
    using namespace noise;
    if (history_.size() > 0 && largest(finest_) == INF) {
      for (std::size_t i = 0; i < N; ++i) note_step(i, q[i] - history_.back()[POSITION][i]);
    }
    history_.push({q, v});
    ++count_;
    elapsed_ += dt;
    if (count_ % EVERY != 0 && std::count(EARLY.begin(), EARLY.end(), count_) == 0) return;
    const double period = elapsed_ / static_cast<double>(count_);
    for (std::size_t i = 0; i < N; ++i) {
      position[i] = learn(POSITION, i, 1e-6);
      // A count of the encoder is a spike in an estimate, however rarely it comes.
      const double spike = estimated[i] ? resolution[i] / std::max(period, 1e-3) : 0.0;
      velocity[i] = std::max(learn(VELOCITY, i, 1e-4), spike / 3);
    }
    is_known = true;
  }

  /// The encoder's step or, for a joint that has not moved, the largest that it may be.
  double largest_count(std::size_t i) const {
    return std::min(finest_[i], noise::COARSEST * arm::RADIAN[i]);
  }

  /// Whether a joint's readings were noisy, and have been the same to the last bit since.
  bool has_stopped_varying(std::size_t i) const {
    return history_.size() >= 2 * SILENT && (fell_silent(POSITION, i) || fell_silent(VELOCITY, i));
  }

private:
  enum Signal { POSITION, VELOCITY };
  static constexpr std::size_t SAMPLES = noise::BLOCK, SILENT = noise::SILENT_SAMPLES;

  double step(Signal signal, std::size_t i, std::size_t k) const {
    return history_[k + 1][signal][i] - history_[k][signal][i];
  }

  void note_step(std::size_t i, double change) {
    const double size = std::abs(change);
    if (size < noise::ROUNDING || size >= finest_[i]) return;
    finest_[i] = size;
    resolution[i] = size <= noise::COARSEST * arm::RADIAN[i] ? size : 0.0;
  }

  /// σ from a low quantile of the second differences, which is immune to stray samples.
  double learn(Signal signal, std::size_t i, double least_growth) {
    using namespace noise;
    const std::size_t size = std::min(history_.size(), SAMPLES), first = history_.size() - size;
    std::array<double, SAMPLES> second_differences{};
    for (std::size_t k = 0; k + 2 < size; ++k) {
      const double before = step(signal, i, first + k), after = step(signal, i, first + k + 1);
      second_differences[k] = std::abs(after - before);
      if (signal == VELOCITY) continue;
      for (const double change : {before, after, second_differences[k]}) note_step(i, change);
    }
    const auto rank = static_cast<std::size_t>(QUANTILE * static_cast<double>(size - 2));
    std::nth_element(second_differences.data(), second_differences.data() + rank,
                     second_differences.data() + size - 2);
    const double measured = second_differences[rank] * TO_SIGMA;
    double &sigma = sigma_[signal][i];
    if (count_ <= EARLY.back()) return sigma = measured;
    return sigma = clip(measured, sigma / MOST_GROWTH, MOST_GROWTH * sigma + least_growth);
  }

  /// White noise never repeats, and turns round in two samples of three. Motion does neither.
  bool fell_silent(Signal signal, std::size_t i) const {
    const std::size_t steps = history_.size() - 1, before = steps - SILENT;
    for (std::size_t k = before + 1; k < steps; ++k) {
      if (step(signal, i, k) != 0) return false;
    }
    double turns = 0, travel = 0;
    for (std::size_t k = 0; k < before; ++k) {
      if (std::abs(step(signal, i, k)) <= noise::ROUNDING) return false;
      if (k > 0 && step(signal, i, k) * step(signal, i, k - 1) < 0) ++turns;
      travel += std::abs(step(signal, i, k));
    }
    // A joint that vibrates, and then sticks, was rougher than noise.
    const double roughness = travel / static_cast<double>(before);
    if (count_ > noise::EVERY && roughness >= noise::VIBRATION * sigma_[signal][i]) return false;
    return turns / static_cast<double>(before - 1) > 0.4;
  }

  Ring<std::array<Vector, 2>, SAMPLES + SILENT> history_;
  Vector finest_ = filled(INF);
  std::array<Vector, 2> sigma_{};
  long long count_ = 0;
  double elapsed_ = 0.0;
};

}  // namespace arm_controller
