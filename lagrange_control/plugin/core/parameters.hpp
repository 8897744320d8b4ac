// What may change while the arm runs: gains and payload. All else is fixed in arm.hpp.

#pragma once

#include "dynamics.hpp"

namespace arm_controller {

/// The defaults are the settings that the package was generated with. UNSET asks for a derived
/// gain.
struct Parameters {
  Vector natural_frequency = arm::NATURAL_FREQUENCY;
  Vector damping_ratio = arm::DAMPING_RATIO;
  Vector integral_ratio = arm::INTEGRAL_RATIO;
  Payload payload = arm::PAYLOAD;
  double rate = arm::RATE;                        // Hz
  double command_timeout = arm::COMMAND_TIMEOUT;  // s
  double reference_lead = 0.0;  // s by which the controller upstream samples its trajectory ahead
};

/// Parameters, with what takes too long to derive from them in the loop.
struct Setup {
  Setup() : Setup(Parameters{}) {}

  explicit Setup(const Parameters &given) : parameters(given), dynamics(given.payload) {
    const Mask all = each([](auto) { return true; });
    for (const Vector &q : arm::POSES) {
      const Matrix M = dynamics.mass_matrix(q);
      for (std::size_t i = 0; i < N; ++i) {
        Vector unit{};
        unit[i] = 1;
        lightest_inertia[i] = std::min(lightest_inertia[i], 1 / solve(M, unit, all)[i]);
        heaviest_inertia[i] = std::max(heaviest_inertia[i], M(i, i));
      }
    }
  }

  Parameters parameters;
  Dynamics dynamics;
  Vector lightest_inertia = filled(INF);  // that a joint meets with the others free: 1/(M⁻¹)ᵢᵢ
  Vector heaviest_inertia{};              // and with them locked: Mᵢᵢ
};

}  // namespace arm_controller
