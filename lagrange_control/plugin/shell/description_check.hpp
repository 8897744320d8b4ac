// Whether a URDF is of the robot that this package was generated for.

#pragma once

#include <cmath>
#include <sstream>
#include <stdexcept>
#include <string>

#if __has_include(<urdf/model.hpp>)
#include <urdf/model.hpp>
#else
#include <urdf/model.h>
#endif

#include "arm.hpp"
#include "description.hpp"

namespace arm_controller {

inline bool differs(double x, double y) { return !(std::abs(x - y) <= 1e-4); }

inline bool differs(const urdf::Vector3 &x, const double (&y)[3]) {
  return differs(x.x, y[0]) || differs(x.y, y[1]) || differs(x.z, y[2]);
}

inline std::string joint_difference(const urdf::Model &model, const description::Joint &ours) {
  const std::string name = std::string("The joint ") + ours.name;
  const auto joint = model.getJoint(ours.name);
  if (!joint) return name + " is missing.";
  if (joint->parent_link_name != ours.parent || joint->child_link_name != ours.child) {
    return name + " joins other links.";
  }
  const bool turns = joint->type == urdf::Joint::REVOLUTE || joint->type == urdf::Joint::CONTINUOUS;
  const bool slides = joint->type == urdf::Joint::PRISMATIC;
  if (turns != ours.turns || slides != ours.slides) return name + " is of another type.";
  const urdf::Pose &pose = joint->parent_to_joint_origin_transform;
  if (differs(pose.position, ours.origin) ||
      differs(pose.rotation * urdf::Vector3(1, 0, 0), ours.x) ||
      differs(pose.rotation * urdf::Vector3(0, 1, 0), ours.y)) {
    return name + " has another origin.";
  }
  const urdf::Vector3 &axis = joint->axis;
  const double length = std::hypot(axis.x, axis.y, axis.z);
  const urdf::Vector3 unit(axis.x / length, axis.y / length, axis.z / length);
  return (turns || slides) && differs(unit, ours.axis) ? name + " has another axis." : "";
}

/// The first difference in the mass of a moving link, or of one below it.
inline std::string mass_difference(const urdf::Link &link) {
  description::Link ours{"", 0.0, {}};
  for (const description::Link &known : description::LINKS) {
    if (link.name == known.name) ours = known;
  }
  const double mass = link.inertial ? link.inertial->mass : 0.0;
  if (differs(mass, ours.mass)) {
    return "The link " + link.name + " has " + std::to_string(mass) + " kg, not " +
           std::to_string(ours.mass) + ".";
  }
  if (differs(mass, 0.0) && differs(link.inertial->origin.position, ours.center)) {
    return "The link " + link.name + " has another centre of mass.";
  }
  for (const auto &child : link.child_links) {
    if (std::string found = mass_difference(*child); !found.empty()) return found;
  }
  return "";
}

/// The first difference, or nothing. Massless frames and whatever stands beside the arm may differ.
inline std::string difference_from(const std::string &text) {
  urdf::Model model;
  if (text.empty()) return "There is no robot_description.";
  if (!model.initString(text)) return "It is not a valid URDF.";
  for (const description::Joint &joint : description::JOINTS) {
    if (std::string found = joint_difference(model, joint); !found.empty()) return found;
  }
  for (const char *name : JOINT_NAMES) {
    const auto link = model.getLink(model.getJoint(name)->child_link_name);
    if (std::string found = mass_difference(*link); !found.empty()) return found;
  }
  return "";
}

/// OpenArm's motors close a loop whatever they are sent, so the step must count on their gain.
inline void check_stiffness(std::size_t joint, const std::string &given) {
  double kp = 0;
  std::istringstream(given) >> kp;
  if (std::abs(kp - STIFFNESS[joint]) > 0.01 * kp) {
    throw std::invalid_argument(std::string("The motor of ") + JOINT_NAMES[joint] + " has a kp of " +
                                given + ". Generate this controller with command_interface=mit, "
                                "from the driver's robot_description.");
  }
}

inline void check_description(const std::string &text) {
  if (const std::string found = difference_from(text); !found.empty()) {
    throw std::invalid_argument(
        "This controller was generated for another robot_description. " + found +
        " Generate it again or, if its model is the better one, set check_description to false.");
  }
}

}  // namespace arm_controller
