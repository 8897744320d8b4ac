// The gains that follow from the parameters. It mirrors control/tuning.py.

#pragma once

#include "constants.hpp"
#include "parameters.hpp"

namespace arm_controller {

/// Gains in units of acceleration: kp = ω², kd = 2ζω and ki = integral_ratio × ω³.
struct Gains {
  Vector omega{}, kp{}, kd{}, ki{};
  Vector extra_inertia{};  // what feedback adds to M's diagonal, for `min_stiffness`
  double roll_off = 0.0;   // the time constant of a low-pass on the velocity error
};

inline double default_frequency(double rate) {
  const double omega = std::min({0.2 * rate, 20 + 0.03 * rate, arm::MAX_DEFAULT_FREQUENCY});
  if (arm::LONGEST_DELAY == 0) return omega;
  return std::min(omega, tuning::OMEGA_TIMES_LAG / (arm::LONGEST_DELAY + 0.5 / rate));
}

/// The ω from which a loop at this rate is about to diverge.
inline double fastest_frequency(double rate, double zeta) {
  return arm::UNSTABLE_FROM * rate / std::max(2 * zeta, 1 / (2 * zeta));
}

inline double given_or(double given, double fallback) {
  return std::isnan(given) ? fallback : given;
}

inline bool has_chosen_frequency(const Parameters &parameters) {
  return any(each([&](auto i) { return !std::isnan(parameters.natural_frequency[i]); }));
}

/// An arm that is heavier than it was tuned as gets a lower ω, in proportion.
/// A gain that is unstable at the rate falls back to the `usual` ω, or less.
inline Gains gains_for(const Setup &setup, const Parameters &wanted, const Vector &tuned_inertia,
                       double usual) {
  Gains gains;
  for (std::size_t i = 0; i < N; ++i) {
    const double zeta = wanted.damping_ratio[i], fastest = fastest_frequency(wanted.rate, zeta);
    double omega = given_or(wanted.natural_frequency[i], usual);
    const double lowering = std::min(tuned_inertia[i] / setup.heaviest_inertia[i], 1.0);
    omega *= lowering;
    if (omega > fastest) omega = std::min(usual, 0.6 * fastest);
    gains.omega[i] = omega;
    gains.kp[i] = omega * omega;
    gains.kd[i] = 2 * zeta * omega;
    gains.ki[i] = given_or(wanted.integral_ratio[i], std::min(zeta, 1.0) / 5) * omega * gains.kp[i];
    const double needed = arm::MIN_STIFFNESS[i] * lowering * lowering / gains.kp[i];
    gains.extra_inertia[i] = std::max(needed - setup.lightest_inertia[i], 0.0);
  }
  return gains;
}

/// The model and the gains. `softening` scales the default ω, after a joint has rung.
struct Tuning : Setup {
  Tuning(const Setup &setup, double softened) : Setup(setup), softening(softened) {
    const double unsoftened = default_frequency(parameters.rate), usual = unsoftened * softening;
    law = gains_for(setup, parameters, arm::TUNED_INERTIA, usual);
    Parameters holding = parameters;
    holding.natural_frequency = each([&](auto i) { return std::min(law.omega[i], usual); });
    holding.damping_ratio = filled(1.0);
    calm = gains_for(setup, holding, filled(INF), unsoftened);
    // A tuned floor stands for an inertia, which holding must not exceed either.
    for (std::size_t i = 0; i < N; ++i) {
      if (!std::isinf(arm::TUNED_INERTIA[i])) calm.extra_inertia[i] = law.extra_inertia[i];
    }
    law.roll_off = calm.roll_off = given_or(arm::ROLL_OFF, 0.0);
    // A late damper drives a gear's resonance, unless it is rolled off well below that.
    if (arm::IS_HARDWARE || softening < 1) {
      law.roll_off = given_or(arm::ROLL_OFF,
                              has_chosen_frequency(parameters) ? 0.0 : tuning::ROLL_OFF / usual);
      calm.roll_off = tuning::ROLL_OFF / largest(holding.natural_frequency);
    }
  }

  double period() const { return 1 / parameters.rate; }
  double state_timeout() const { return arm::STATE_TIMEOUT + period(); }
  Vector max_tracking_error() const {
    return each([&](auto i) {
      return std::min(arm::MAX_TRACKING_ERROR[i] / softening, arm::MAX_ERROR_WHEN_SOFT[i]);
    });
  }

  double softening;
  Gains law;
  Gains calm;  // for standby and for the repulsion from the limits: at most the default
};

}  // namespace arm_controller
