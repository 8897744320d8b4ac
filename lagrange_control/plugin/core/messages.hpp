// Words for what the loop reports, and for parameters that it cannot run with. Not for the loop.

#pragma once

#include <cstdio>
#include <string>

#include "loop.hpp"

namespace arm_controller {

inline std::string number(double value) {
  char text[32];
  std::snprintf(text, sizeof text, "%.3g", value);
  return text;
}

inline std::string names(const Mask &joints) {
  std::string list;
  for (std::size_t i = 0; i < N; ++i) {
    if (joints[i]) list += std::string(list.empty() ? "" : ", ") + arm::JOINT_NAMES[i];
  }
  return list;
}

inline std::string explain(const Cause &cause) {
  const std::string joint = arm::JOINT_NAMES[cause.joint];
  const std::string value = number(cause.value), bound = number(cause.bound);
  switch (cause.kind) {
    case Cause::NONE:
      break;
    case Cause::REQUEST:
      return "That was requested.";
    case Cause::SPEED:
      return "The speed of " + joint + " was " + value + ", and max_speed is " + bound + ".";
    case Cause::TRACKING_ERROR:
      return "The tracking error of " + joint + " was " + value + ", and max_tracking_error is " +
             bound + ".";
    case Cause::SATURATION:
      return "An effort limit was reached for " + value + " s (saturation_time).";
    case Cause::STUCK:
      return joint + " does not move: it is blocked, or its state is frozen.";
    case Cause::RINGING:
      return joint + " oscillated at " + value + " Hz, with a speed of ±" + bound + ". " +
             (cause.value < oscillation::SLOWEST_RINGING
                  ? "Give the joint its true armature, or lower integral_ratio."
                  : "Lower natural_frequency: the loop is too late or the gears flex.");
    case Cause::FROZEN:
      return "The state of " + joint + " is frozen: its reading repeats. Check the driver's link.";
    case Cause::SLIP:
      return "The position of " + joint + " jumped by " + value +
             ", and stayed there. Has its encoder slipped?";
    case Cause::BAD_TORQUE:
      return "The torque was absurdly large. Check the references or commands.";
    case Cause::BAD_REFERENCE:
      return "The reference for " + joint + " is not finite, or absurdly fast.";
    case Cause::REFERENCE_JUMP:
      return "The reference for " + joint + " jumped by " + value + ".";
    case Cause::REFERENCE_LIMIT:
      return "The reference for " + joint + " was " + value + ", past its limit of " + bound + ".";
    case Cause::NO_COMMANDS:
      return "The commands stopped.";
  }
  return "";
}

/// The mode, a colon, its cause, and the faults that the loop is working round.
inline std::string explain(const Snapshot &now) {
  std::string text = std::string(STATE_NAMES[static_cast<std::size_t>(now.state)]) + ":";
  if (now.state == State::HALTED) text += " Braking until commands come.";
  if (now.cause) text += " " + explain(now.cause);
  if (now.is_waiting) text += " Holding until a reference starts at the arm.";
  if (now.is_blind) text += " The states are impossible, so only gravity is commanded.";
  if (now.softening < 1) {
    text +=
        " The default ω was lowered to " + number(100 * now.softening) + "%, since a joint rang.";
  }
  if (any(now.distrusted)) {
    text += " The velocity of " + names(now.distrusted) +
            " disagrees with its position, and is estimated instead.";
  }
  if (any(now.backwards)) {
    text += " Braking speeds " + names(now.backwards) +
            " up, so it is let go. Check the sign of its command_scale.";
  }
  return text;
}

/// What is wrong with these parameters together, or nothing.
inline std::string problem_with(const Parameters &given) {
  for (std::size_t i = 0; i < N; ++i) {
    const double zeta = given.damping_ratio[i];
    const std::string unstable = std::string("The gains of ") + arm::JOINT_NAMES[i] +
                                 " are unstable at " + std::to_string(std::lround(given.rate)) +
                                 " Hz: ";
    if (given.integral_ratio[i] >= 2 * zeta) {
      return unstable + "integral_ratio must stay below 2 × damping_ratio.";
    }
    const double omega = given_or(given.natural_frequency[i], default_frequency(given.rate));
    if (omega > fastest_frequency(given.rate, zeta)) {
      return unstable + "lower natural_frequency, or bring damping_ratio nearer 1.";
    }
  }
  // Sylvester's criterion, with room for rounding.
  const Payload &p = given.payload;
  const double xx = p[4] + 1e-12, xy = p[5], xz = p[6], yy = p[7] + 1e-12, yz = p[8],
               zz = p[9] + 1e-12;
  const double minor = xx * yy - xy * xy, side = xx * yz - xy * xz;
  if (xx <= 0 || minor <= 0 || minor * (xx * zz - xz * xz) < side * side) {
    return "payload_inertia has a negative moment. It is xx, xy, xz, yy, yz, zz.";
  }
  return "";
}

}  // namespace arm_controller
