// Integral action that neither winds up nor swings a joint that is heavier than its model.
// It mirrors control/laws/integral.py.

#pragma once

#include "cycle.hpp"
#include "tuning.hpp"

namespace arm_controller {

/// Ki ∫e, with two rules for pausing.
///
/// Anti-windup: while the torque is saturated, it may shrink but not grow.
///
/// Integral gain I takes I/w² from the damping D of a swing at frequency w. So a joint with an
/// unknown rotor J, which swings at w² = P/(M + J), diverges if that is below I/D. In such a swing
/// the acceleration is w² e. So the integral pauses while a joint accelerates towards its reference
/// as one with too heavy a rotor would. One that is stuck, or like its model, does not.
class Integral {
public:
  Vector value{};

  explicit Integral(const Tuning &tuning) { retune(tuning); }

  void retune(const Tuning &tuning) {
    const Gains &gains = tuning.law;
    for (std::size_t i = 0; i < N; ++i) {
      const double lightest = tuning.lightest_inertia[i] + gains.extra_inertia[i];
      const double heaviest = tuning.heaviest_inertia[i] + gains.extra_inertia[i];
      // Delay takes from the law's damping. A joint that friction damps swings at I/D, calmly.
      const double damping = lightest * gains.kd[i] / 1.5 + 1.3 * arm::VISCOUS_FRICTION[i];
      highest_[i] = lightest * gains.ki[i] / damping;
      lowest_[i] = 0.7 * lightest * gains.kp[i] / (heaviest + arm::HEAVIEST_ROTOR[i]);
      if (gains.ki[i] == 0) value[i] = 0.0;
    }
    // A small part of the fastest such swing: short enough to follow it, and no noisier.
    window_ = 0.18 / std::sqrt(std::max(largest(highest_), 1e-9));
  }

  /// Integrate, unless a rule pauses it.
  void add(const Vector &ki, const Cycle &cycle, bool saturated) {
    speeds_ = speeds_ + cycle.v;
    ++samples_;
    elapsed_ += cycle.dt;
    if (elapsed_ >= window_) weigh_evidence(cycle.e, cycle.v_d);
    for (std::size_t i = 0; i < N; ++i) {
      const double step = ki[i] * cycle.dt * cycle.e[i];
      if (!pauses_[i] && (!saturated || step * value[i] < 0)) value[i] += step;
    }
  }

private:
  void weigh_evidence(const Vector &e, const Vector &v_d) {
    using namespace integral;
    for (std::size_t i = 0; i < N; ++i) {
      const double mean = speeds_[i] / samples_;
      const double towards = (mean - mean_[i]) * e[i],
                   scale = elapsed_ * e[i] * e[i];  // w² = ratio
      // Under an unknown payload, it is the reference that accelerates the joint.
      const bool is_unforced = (v_d[i] - v_d_[i]) * e[i] < towards / 2;
      const bool seems_heavy = towards > lowest_[i] * scale && towards < highest_[i] * scale &&
                               (is_unforced || std::abs(e[i]) > LARGE * arm::RADIAN[i]);
      const double weight = std::abs(e[i]) > SMALL * arm::RADIAN[i] ? 1.0 : 0.5;
      const double score = evidence_[i] + (seems_heavy ? weight : -2);
      // No reference forces a swing at rest, so what that shows is never forgotten.
      if (score >= WINDOWS && v_d[i] == 0) is_heavy_[i] = true;
      evidence_[i] = clip(score, is_heavy_[i] ? WINDOWS : 0, 2 * WINDOWS);
      pauses_[i] = seems_heavy && evidence_[i] >= WINDOWS;
      mean_[i] = mean;
    }
    v_d_ = v_d;
    speeds_ = {};
    samples_ = elapsed_ = 0.0;
  }

  Vector lowest_{}, highest_{};  // the range of w² that such a swing can have
  double window_ = 0.0, elapsed_ = 0.0, samples_ = 0.0;
  Vector speeds_{}, mean_{}, v_d_{}, evidence_{};
  Mask pauses_{}, is_heavy_{};
};

}  // namespace arm_controller
