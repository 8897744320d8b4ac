// What one control cycle works with.

#pragma once

#include "vector.hpp"

namespace arm_controller {

struct Reference {
  Vector q{}, v{}, a{};
};

/// The state, the reference, and the errors e = q_d − q and ė = v_d − v.
struct Cycle {
  double t, dt;
  Vector q, v, q_d, v_d, a_d, e, e_dot;
};

/// Why the mode changed. The loop keeps only numbers, and messages.hpp puts them into words.
struct Cause {
  enum Kind {
    NONE,
    REQUEST,
    SPEED,
    TRACKING_ERROR,
    SATURATION,
    STUCK,
    RINGING,
    FROZEN,
    SLIP,
    BAD_TORQUE,
    BAD_REFERENCE,
    REFERENCE_JUMP,
    REFERENCE_LIMIT,
    NO_COMMANDS,
  };

  Kind kind = NONE;
  std::size_t joint = 0;
  double value = 0.0, bound = 0.0;

  explicit operator bool() const { return kind != NONE; }
};

}  // namespace arm_controller
