// The generated dynamics, on vectors.

#pragma once

#include "added_dynamics.h"
#include "arm_dynamics.h"
#include "vector.hpp"

namespace arm_controller {

/// The mass, its centre x, y, z in the tool link, and xx, xy, xz, yy, yz, zz about that centre.
using Payload = std::array<double, 10>;

/// The arm with a payload, which may be none.
class Dynamics {
public:
  Dynamics() = default;
  explicit Dynamics(const Payload &payload) : payload_(payload[0] > 0 ? payload : Payload{}) {}

  bool operator==(const Dynamics &other) const { return payload_ == other.payload_; }

  Matrix mass_matrix(const Vector &q) const {
    Matrix M;
    arm_mass_matrix_with_payload(q.data(), payload_.data(), M.entries.data());
    return M;
  }

  Vector gravity(const Vector &q) const {
    Vector g;
    arm_gravity_with_payload(q.data(), payload_.data(), g.data());
    return g;
  }

  Vector inverse_dynamics(const Vector &q, const Vector &v, const Vector &a) const {
    Vector tau;
    arm_inverse_dynamics_with_payload(q.data(), v.data(), a.data(), payload_.data(), tau.data());
    return tau;
  }

private:
  Payload payload_{};
};

/// The friction that the arm does not make up for itself, when its links are to get `load`.
inline Vector friction(const Vector &v, const Vector &load = {}) {
  Vector torque;
  arm_friction_with_load(v.data(), load.data(), torque.data());
  return torque;
}

/// The torque that the arm adds to a command.
inline Vector added_by_arm(const Vector &q) {
  Vector torque{};
  if (arm::ADDS_GRAVITY) added_gravity(q.data(), torque.data());
  return torque;
}

}  // namespace arm_controller
