// All that differs between the versions of ros2_control. CMake defines ROS2_CONTROL_MAJOR.

#pragma once

#include <chrono>
#include <string>

#include "controller_interface/chainable_controller_interface.hpp"
#include "rclcpp/wait_for_message.hpp"
#include "std_msgs/msg/string.hpp"

namespace arm_controller {

/// From Jazzy on, joint_trajectory_controller writes the sample of the next cycle.
inline constexpr double REFERENCE_LEAD = ROS2_CONTROL_MAJOR >= 4 ? 1.0 : 0.0;  // cycles

/// `get_optional` came during Jazzy, and `get_value` went after it. A missed reading is NaN.
template <typename Interface>
auto read(const Interface &state, int) -> decltype(state.get_optional().value_or(0.0)) {
  return state.get_optional().value_or(std::numeric_limits<double>::quiet_NaN());
}
template <typename Interface>
double read(const Interface &state, long) {
  return state.get_value();
}

class ChainableController : public controller_interface::ChainableControllerInterface {
protected:
  // Commands are taken in `update_and_write_commands`, so there is nothing to do here.
#if ROS2_CONTROL_MAJOR >= 3
  controller_interface::return_type update_reference_from_subscribers(
      const rclcpp::Time &, const rclcpp::Duration &) override {
#else
  controller_interface::return_type update_reference_from_subscribers() override {
#endif
    return controller_interface::return_type::OK;
  }

  /// The manager's URDF or, on Humble, that of the latched topic. Empty if there is none.
  std::string robot_description() {
#if ROS2_CONTROL_MAJOR >= 4
    if (!get_robot_description().empty()) return get_robot_description();
#endif
    const auto node = get_node();
    rclcpp::SubscriptionOptions options;  // no executor may take the message from us
    options.callback_group =
        node->create_callback_group(rclcpp::CallbackGroupType::MutuallyExclusive, false);
    const auto subscription = node->create_subscription<std_msgs::msg::String>(
        "robot_description", rclcpp::QoS(1).transient_local(), [](const std_msgs::msg::String &) {},
        options);
    std_msgs::msg::String message;
    rclcpp::wait_for_message(message, subscription, node->get_node_base_interface()->get_context(),
                             std::chrono::seconds(3));
    return message.data;
  }
};

}  // namespace arm_controller
