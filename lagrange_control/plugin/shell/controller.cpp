// The plugin: interfaces, topics and services around the core's Loop, with no control logic.

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <thread>

#include <pluginlib/class_list_macros.hpp>
#include <std_msgs/msg/float64_multi_array.hpp>
#include <std_srvs/srv/trigger.hpp>

#include "description_check.hpp"
#include "loop.hpp"
#include "mailbox.hpp"
#include "parameter_reader.hpp"
#include "ros_versions.hpp"

namespace arm_controller {

using namespace std::chrono_literals;
using controller_interface::CallbackReturn;
using controller_interface::InterfaceConfiguration;
using std_msgs::msg::Float64MultiArray;
using std_srvs::srv::Trigger;

/// The manager's loop owns `loop_`. The executor reaches it only through mailboxes and atomics.
class Controller : public ChainableController {
public:
  CallbackReturn on_init() override {
    rcl_interfaces::msg::ParameterDescriptor any_type;
    any_type.dynamic_typing = true;
    // The manager has declared those that the YAML gives.
    for (const char *name : LIVE_PARAMETERS) {
      if (get_node()->has_parameter(name)) continue;
      get_node()->declare_parameter(name, rclcpp::ParameterValue(), any_type);
    }
    auto_declare("joints", joint_names());  // lagrange_controller asks for the order of commands
    auto_declare("check_description", true);
    return CallbackReturn::SUCCESS;
  }

  InterfaceConfiguration command_interface_configuration() const override {
    return {controller_interface::interface_configuration_type::INDIVIDUAL, interfaces({"effort"})};
  }

  InterfaceConfiguration state_interface_configuration() const override {
    return {controller_interface::interface_configuration_type::INDIVIDUAL,
            interfaces({"position", "velocity"})};
  }

  CallbackReturn on_configure(const rclcpp_lifecycle::State &) override {
    try {
      check_robot();
      Parameters given;
      if (get_update_rate() > 0) given.rate = get_update_rate();  // Humble may not tell
      given.reference_lead = REFERENCE_LEAD / given.rate;
      std::vector<rclcpp::Parameter> values(LIVE_PARAMETERS.size());
      for (std::size_t k = 0; k < values.size(); ++k)
        get_node()->get_parameter(LIVE_PARAMETERS[k], values[k]);
      const std::lock_guard lock(configuring_);
      adopt(updated(given, values));
    } catch (const std::exception &error) {
      RCLCPP_ERROR(get_node()->get_logger(), "%s", error.what());
      return CallbackReturn::FAILURE;
    }
    if (!status_) connect();
    return CallbackReturn::SUCCESS;
  }

  CallbackReturn on_activate(const rclcpp_lifecycle::State &) override {
    // The manager restarts us whenever the controller upstream comes or goes. A stop outlasts that.
    const Snapshot before = loop_ ? loop_->snapshot() : Snapshot{};
    if (const Setup *setup = setups_.take()) setup_ = *setup;
    loop_.emplace(setup_, is_in_chained_mode(), State::ENGAGED);
    if (before.state == State::STOPPED && before.cause.kind != Cause::NO_COMMANDS) {
      loop_->handle(Event::FAULT, before.cause);
    }
    std::fill(reference_interfaces_.begin(), reference_interfaces_.end(), UNSET);
    commands_.take();  // it is old
    return CallbackReturn::SUCCESS;
  }

protected:
  std::vector<hardware_interface::CommandInterface> on_export_reference_interfaces() override {
    const auto all = interfaces({"position", "velocity", "acceleration"});
    reference_interfaces_.assign(all.size(), UNSET);
    std::vector<hardware_interface::CommandInterface> exported;
    for (std::size_t k = 0; k < all.size(); ++k) {
      exported.emplace_back(get_node()->get_name(), all[k], &reference_interfaces_[k]);
    }
    return exported;
  }

  bool on_set_chained_mode(bool) override { return true; }

  /// It never returns ERROR: the manager would deactivate us, and that would end the brake.
  controller_interface::return_type update_and_write_commands(
      const rclcpp::Time &, const rclcpp::Duration &period) override {
    t_ += period.seconds() > 0 ? period.seconds() : 1 / setup_.parameters.rate;
    if (const Setup *setup = setups_.take()) loop_->reconfigure(setup_ = *setup);
    if (const Vector *command = commands_.take()) loop_->receive(t_, *command);
    int request = request_;
    if (request != NO_REQUEST) {
      const auto event = static_cast<Event>(request);
      loop_->handle(event, {event == Event::ENGAGE ? Cause::NONE : Cause::REQUEST});
    }

    const auto state = [&](std::size_t k) {
      return each([&](auto i) { return read(state_interfaces_[k * N + i], 0); });
    };
    const auto reference = [&](std::size_t k) {
      return each([&](auto i) { return reference_interfaces_[k * N + i]; });
    };
    const Vector *command =
        loop_->step(t_, state(0), state(1), {reference(0), reference(1), reference(2)});
    for (std::size_t i = 0; command && i < N; ++i) {
      static_cast<void>(
          command_interfaces_[i].set_value((*command)[i]));  // the next cycle tries again
    }
    snapshots_.post(loop_->snapshot());
    request_.compare_exchange_strong(request, NO_REQUEST);  // last, so that its answer is fresh
    return controller_interface::return_type::OK;
  }

private:
  static constexpr int NO_REQUEST = -1;

  static std::vector<std::string> joint_names() {
    return {arm::JOINT_NAMES.begin(), arm::JOINT_NAMES.end()};
  }

  static std::vector<std::string> interfaces(std::initializer_list<const char *> kinds) {
    std::vector<std::string> all;
    for (const char *kind : kinds) {
      for (const std::string &joint : joint_names()) all.push_back(joint + "/" + kind);
    }
    return all;
  }

  void check_robot() {
    if (get_node()->get_parameter("joints").as_string_array() != joint_names()) {
      throw std::invalid_argument(
          "`joints` must be those that this controller was generated for: " +
          names(each([](auto) { return true; })) + ".");
    }
    if (!get_node()->get_parameter("check_description").as_bool()) return;
    if (const std::string found = difference_from(robot_description()); !found.empty()) {
      throw std::invalid_argument(
          "This controller was generated for another robot_description. " + found +
          " Generate it again or, if its model is the better one, set check_description to false.");
    }
  }

  void adopt(const Parameters &parameters) {
    parameters_ = parameters;
    setups_.post(Setup(parameters));
  }

  /// These callbacks share the node's default group, so no two of them run at once.
  void connect() {
    const auto node = get_node();
    status_ = rclcpp::create_publisher<std_msgs::msg::String>(*node, "~/status",
                                                              rclcpp::QoS(1).transient_local());
    handles_ = {node->create_subscription<Float64MultiArray>(
                    "~/commands", rclcpp::QoS(1).best_effort(),
                    [this](const Float64MultiArray &message) { on_command(message.data); }),
                node->create_wall_timer(20ms, [this] { report(); }),
                node->add_on_set_parameters_callback(
                    [this](const auto &changes) { return on_parameters(changes); }),
                serve("~/engage", Event::ENGAGE),
                serve("~/standby", Event::STANDBY),
                serve("~/stop", Event::STOP)};
  }

  void on_command(const std::vector<double> &values) {
    Vector command = filled(UNSET);
    if (values.size() == N) std::copy(values.begin(), values.end(), command.begin());
    if (all_finite(command) && !is_in_chained_mode()) return commands_.post(command);
    RCLCPP_ERROR_THROTTLE(
        get_node()->get_logger(), steady_clock_, 1000, "A command was refused: %s",
        is_in_chained_mode() ? "a chained controller has the arm."
                             : "it needs one finite number for each of `joints`.");
  }

  rcl_interfaces::msg::SetParametersResult on_parameters(
      const std::vector<rclcpp::Parameter> &changes) {
    rcl_interfaces::msg::SetParametersResult result;
    try {
      for (const auto &change : changes) {
        if (change.get_name() == "joints") throw std::invalid_argument("`joints` cannot change.");
      }
      const std::lock_guard lock(configuring_);
      adopt(updated(parameters_, changes));
      result.successful = true;
    } catch (const std::invalid_argument &error) {
      result.reason = error.what();
    }
    return result;
  }

  std::shared_ptr<void> serve(const char *name, Event event) {
    return get_node()->create_service<Trigger>(
        name, [this, event](Trigger::Request::SharedPtr, Trigger::Response::SharedPtr response) {
          request_ = static_cast<int>(event);
          for (int k = 0; k < 200 && request_ != NO_REQUEST; ++k) std::this_thread::sleep_for(1ms);
          // A request that no cycle has taken must not surprise anyone later.
          response->success = request_.exchange(NO_REQUEST) == NO_REQUEST;
          if (response->success) {
            reported_.data.clear();  // say it again if nothing has changed
            report();
          }
          response->message = response->success ? reported_.data : "The controller is not running.";
        });
  }

  /// Publish and log the mode and its cause, whenever they change.
  void report() {
    const Snapshot *snapshot = snapshots_.take();
    if (!snapshot || explain(*snapshot) == reported_.data) return;
    reported_.data = explain(*snapshot);
    status_->publish(reported_);
    if (snapshot->state == State::STOPPED) {
      RCLCPP_ERROR(get_node()->get_logger(), "%s Call ~/engage to go on.", reported_.data.c_str());
    } else {
      RCLCPP_INFO(get_node()->get_logger(), "%s", reported_.data.c_str());
    }
  }

  std::optional<Loop> loop_;
  Setup setup_;
  double t_ = 0.0;

  Mailbox<Setup> setups_;
  Mailbox<Vector> commands_;
  Mailbox<Snapshot> snapshots_;
  std::atomic<int> request_{NO_REQUEST};

  std::mutex configuring_;  // between the executor's threads: the loop never takes it
  Parameters parameters_;
  rclcpp::Clock steady_clock_{RCL_STEADY_TIME};
  std_msgs::msg::String reported_;
  rclcpp::Publisher<std_msgs::msg::String>::SharedPtr status_;
  std::vector<std::shared_ptr<void>> handles_;
};

}  // namespace arm_controller

PLUGINLIB_EXPORT_CLASS(arm_controller::Controller,
                       controller_interface::ChainableControllerInterface)
