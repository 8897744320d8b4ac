// From ROS parameters to the core's, with the ranges of lagrange_control's settings.

#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "rclcpp/parameter.hpp"

#include "messages.hpp"

namespace arm_controller {

inline constexpr std::array LIVE_PARAMETERS = {
    "natural_frequency", "damping_ratio",   "integral_ratio", "payload_mass",
    "payload_center",    "payload_inertia", "command_timeout"};

/// YAML makes an integer of 40, and that is as good as 40.0.
inline std::vector<double> numbers_of(const rclcpp::Parameter &given) {
  switch (given.get_type()) {
    case rclcpp::PARAMETER_DOUBLE:
      return {given.as_double()};
    case rclcpp::PARAMETER_INTEGER:
      return {static_cast<double>(given.as_int())};
    case rclcpp::PARAMETER_DOUBLE_ARRAY:
      return given.as_double_array();
    case rclcpp::PARAMETER_INTEGER_ARRAY:
      return {given.as_integer_array().begin(), given.as_integer_array().end()};
    default:
      throw std::invalid_argument(given.get_name() + " must be a number, or a list of numbers.");
  }
}

/// Write `size` numbers to `target`. For a gain, one number stands for every joint.
inline void assign(const rclcpp::Parameter &given, const arm::Range &range, double *target,
                   std::size_t size, bool is_gain = false) {
  std::vector<double> values = numbers_of(given);
  if (is_gain && values.size() == 1) values = std::vector<double>(size, values[0]);
  if (values.size() != size) {
    throw std::invalid_argument(given.get_name() + " has " + std::to_string(values.size()) +
                                " values, and needs " + (is_gain ? "one or " : "") +
                                std::to_string(size) + ".");
  }
  for (const double value : values) {
    if (!(range.low <= value && value <= range.high)) {
      throw std::invalid_argument(given.get_name() + " must be from " + number(range.low) + " to " +
                                  number(range.high) + ", not " + number(value) + ".");
    }
  }
  std::copy(values.begin(), values.end(), target);
}

/// `p` with these changes. It throws std::invalid_argument if the loop could not run with them.
inline Parameters updated(Parameters p, const std::vector<rclcpp::Parameter> &changes) {
  using namespace arm::ranges;
  for (const rclcpp::Parameter &x : changes) {
    if (x.get_type() == rclcpp::PARAMETER_NOT_SET) continue;
    const std::string &name = x.get_name();
    if (name == "natural_frequency")
      assign(x, NATURAL_FREQUENCY, p.natural_frequency.data(), N, true);
    if (name == "damping_ratio") assign(x, DAMPING_RATIO, p.damping_ratio.data(), N, true);
    if (name == "integral_ratio") assign(x, INTEGRAL_RATIO, p.integral_ratio.data(), N, true);
    if (name == "payload_mass") assign(x, PAYLOAD_MASS, &p.payload[0], 1);
    if (name == "payload_center") assign(x, PAYLOAD_CENTER, &p.payload[1], 3);
    if (name == "payload_inertia") assign(x, PAYLOAD_INERTIA, &p.payload[4], 6);
    if (name == "command_timeout") assign(x, COMMAND_TIMEOUT, &p.command_timeout, 1);
  }
  if (const std::string problem = problem_with(p); !problem.empty())
    throw std::invalid_argument(problem);
  return p;
}

}  // namespace arm_controller
