// The plugin: interfaces, topics and services around the generated step, with no control logic.

#include <memory>
#include <thread>

#include <hardware_interface/component_parser.hpp>
#include <pluginlib/class_list_macros.hpp>
#include <std_msgs/msg/float64_multi_array.hpp>
#include <std_srvs/srv/trigger.hpp>

#include "core.hpp"
#include "description_check.hpp"
#include "ros_versions.hpp"

namespace arm_controller {

using namespace std::chrono_literals;
using controller_interface::CallbackReturn;
using controller_interface::InterfaceConfiguration;
using hardware_interface::ComponentInfo;
using std_msgs::msg::Float64MultiArray;
using std_srvs::srv::Trigger;

/// The interfaces to claim, and where each lies in the memory.
struct Claims {
  InterfaceConfiguration interfaces{controller_interface::interface_configuration_type::INDIVIDUAL,
                                    {}};
  std::vector<std::size_t> places;

  /// Each port under the name that the joint declares. One that is not needed may be missing.
  template <typename Ports, typename Declared>
  void add(const Ports &ports, std::size_t joint, const Declared &declared) {
    const auto has = [&](const char *name) {
      return std::any_of(declared.begin(), declared.end(), [&](auto &x) { return x.name == name; });
    };
    for (const Port &port : ports) {
      const char *name = has(port.other_name) ? port.other_name : port.name;
      if (!port.is_needed && !has(name)) continue;
      interfaces.names.push_back(std::string(JOINT_NAMES[joint]) + "/" + name);
      places.push_back(port.at + joint);
    }
  }
};

class Controller : public ChainableController {
public:
  CallbackReturn on_init() override {
    auto_declare("joints", joints_);  // lagrange_controller asks for this, and for `program`
    auto_declare("program", PROGRAM);
    auto_declare("check_description", true);
    auto_declare("command_timeout", MEMORIES[0][at::COMMANDS_TIMEOUT]);
    return CallbackReturn::SUCCESS;
  }

  InterfaceConfiguration command_interface_configuration() const override {
    return commands_.interfaces;
  }

  InterfaceConfiguration state_interface_configuration() const override {
    return states_.interfaces;
  }

  CallbackReturn on_configure(const rclcpp_lifecycle::State &) override {
    try {
      const auto node = get_node();
      for (const auto &name : node->list_parameters({}, 0).names) adopt(node->get_parameter(name));
      const std::string description = robot_description();
      if (node->get_parameter("check_description").as_bool()) check_description(description);
      claim(description);
      if (!core_.load(get_update_rate() > 0 ? get_update_rate() : RATES[0])) {  // Humble may not tell
        throw std::invalid_argument("There are no stable gains for the manager's rate. Generate this "
                                    "controller with rate=" + std::to_string(get_update_rate()) + ".");
      }
    } catch (const std::exception &error) {
      RCLCPP_ERROR(get_node()->get_logger(), "%s", error.what());
      return CallbackReturn::FAILURE;
    }
    if (!status_) connect();
    return CallbackReturn::SUCCESS;
  }

  CallbackReturn on_activate(const rclcpp_lifecycle::State &) override {
    core_.start(is_in_chained_mode());
    core_.memory[at::CHAIN_LEAD] = REFERENCE_LEAD;
    for (const Port &port : STATE_PORTS) std::fill_n(&core_.memory[port.at], JOINTS, NAN);
    std::fill(reference_interfaces_.begin(), reference_interfaces_.end(), NAN);
    return CallbackReturn::SUCCESS;
  }

protected:
  std::vector<hardware_interface::CommandInterface> on_export_reference_interfaces() override {
    reference_interfaces_.assign(3 * JOINTS, NAN);
    std::vector<hardware_interface::CommandInterface> exported;
    for (const char *kind : {"/position", "/velocity", "/acceleration"}) {
      for (const std::string &joint : joints_) {
        double *value = &reference_interfaces_[exported.size()];
        exported.emplace_back(get_node()->get_name(), joint + kind, value);
      }
    }
    return exported;
  }

  bool on_set_chained_mode(bool) override { return true; }

  /// It never returns ERROR: the manager would deactivate us, and that would end the brake.
  controller_interface::return_type update_and_write_commands(
      const rclcpp::Time &time, const rclcpp::Duration &period) override {
    auto &memory = core_.memory;
    for (std::size_t k = 0; k < state_interfaces_.size(); ++k) {
      memory[states_.places[k]] = read(state_interfaces_[k], 0);
    }
    std::copy(reference_interfaces_.begin(), reference_interfaces_.end(), &memory[at::CHAIN_GIVEN]);
    memory[at::COMMANDS_TIMEOUT] = command_timeout_;
    Event request = request_;
    core_.step(period.seconds(), time.seconds(), request);
    for (std::size_t k = 0; memory[at::OUTPUT_HAS_COMMAND] && k < command_interfaces_.size(); ++k) {
      // If this fails, the next cycle tries again.
      static_cast<void>(command_interfaces_[k].set_value(memory[commands_.places[k]]));
    }
    request_.compare_exchange_strong(request, Event::NONE);  // last, so that its answer is fresh
    return controller_interface::return_type::OK;
  }

private:
  /// Throws for a parameter that would have no effect.
  void adopt(const rclcpp::Parameter &given) {
    const std::string &name = given.get_name();
    if (name == "joints" && given.as_string_array() != joints_) {
      throw std::invalid_argument("`joints` must be those that this controller was generated for.");
    }
    if (name == "command_timeout") {
      if (!(given.as_double() > 0)) throw std::invalid_argument(name + " must be above zero.");
      command_timeout_ = given.as_double();
    }
    if (name.find("payload_") == 0 || name == "natural_frequency" || name == "damping_ratio" ||
        name == "integral_ratio") {
      throw std::invalid_argument(name + " is no parameter of the plugin. Give it to `lagrange "
                                         "codegen`, or set it on lagrange_controller.");
    }
  }

  void claim(const std::string &description) {
    std::vector<hardware_interface::HardwareInfo> hardware;
    if (description.find("<ros2_control") != std::string::npos) {
      hardware = hardware_interface::parse_control_resources_from_urdf(description);
    }
    states_ = commands_ = {};
    for (std::size_t i = 0; i < JOINTS; ++i) {
      ComponentInfo found;
      for (const auto &system : hardware) {
        for (std::size_t k = 0; k < system.joints.size(); ++k) {
          if (system.joints[k].name != JOINT_NAMES[i]) continue;
          found = system.joints[k];
          const auto kp = system.hardware_parameters.find("kp" + std::to_string(k + 1));
          if (kp != system.hardware_parameters.end()) check_stiffness(i, kp->second);
        }
      }
      states_.add(STATE_PORTS, i, found.state_interfaces);
      commands_.add(COMMAND_PORTS, i, found.command_interfaces);
    }
  }

  /// These callbacks share the node's default group, so no two of them run at once.
  void connect() {
    const auto node = get_node();
    status_ = rclcpp::create_publisher<std_msgs::msg::String>(*node, "~/status",
                                                              rclcpp::QoS(1).transient_local());
    reports_ = rclcpp::create_publisher<Float64MultiArray>(*node, "~/report",
                                                           rclcpp::QoS(1).best_effort());
    handles_ = {listen("~/commands", &Core::post_commands),
                listen("~/guidance", &Core::post_guidance),
                listen("~/settings", &Core::post_parameters),
                serve("~/engage", Event::ENGAGE),
                serve("~/standby", Event::STANDBY),
                serve("~/stop", Event::STOP),
                node->create_wall_timer(5ms, [this] { report(); }),
                node->add_on_set_parameters_callback([this](const auto &changes) {
                  rcl_interfaces::msg::SetParametersResult result;
                  try {
                    for (const rclcpp::Parameter &change : changes) adopt(change);
                    result.successful = true;
                  } catch (const std::exception &error) {
                    result.reason = error.what();
                  }
                  return result;
                })};
  }

  std::shared_ptr<void> listen(const char *topic, bool (Core::*post)(const std::vector<double> &)) {
    return get_node()->create_subscription<Float64MultiArray>(
        topic, rclcpp::QoS(1).best_effort(), [this, topic, post](const Float64MultiArray &message) {
          if ((core_.*post)(message.data)) return;
          RCLCPP_ERROR_THROTTLE(get_node()->get_logger(), steady_clock_, 1000,
                                "A message on %s was refused: its length or a number is wrong.", topic);
        });
  }

  std::shared_ptr<void> serve(const char *name, Event event) {
    return get_node()->create_service<Trigger>(
        name, [this, event](Trigger::Request::SharedPtr, Trigger::Response::SharedPtr response) {
          request_ = event;
          for (int k = 0; k < 200 && request_ != Event::NONE; ++k) std::this_thread::sleep_for(1ms);
          // A request that no cycle has taken must not surprise anyone later.
          response->success = request_.exchange(Event::NONE) == Event::NONE;
          if (response->success) {
            said_.data.clear();  // say it again if nothing has changed
            report();
          }
          response->message = response->success ? said_.data : "The controller is not running.";
        });
  }

  /// Publish the memory for the node, and the mode and its cause whenever they change.
  void report() {
    const double *memory = core_.reports.take();
    if (!memory) return;
    if (reports_->get_subscription_count()) {
      report_.data.assign(1, PROGRAM);
      report_.data.insert(report_.data.end(), memory, memory + REPORTED);
      reports_->publish(report_);
    }
    const std::string status = explain(memory);
    if (status == said_.data) return;
    said_.data = status;
    status_->publish(said_);
    if (static_cast<State>(memory[at::STATE]) == State::STOPPED) {
      RCLCPP_WARN(get_node()->get_logger(), "%s Call ~/engage to go on.", status.c_str());
    } else {
      RCLCPP_INFO(get_node()->get_logger(), "%s", status.c_str());
    }
  }

  const std::vector<std::string> joints_{std::begin(JOINT_NAMES), std::end(JOINT_NAMES)};
  Core core_;
  Claims states_, commands_;
  std::atomic<Event> request_{Event::NONE};
  std::atomic<double> command_timeout_{0.0};

  rclcpp::Clock steady_clock_{RCL_STEADY_TIME};
  std_msgs::msg::String said_;
  Float64MultiArray report_;
  rclcpp::Publisher<std_msgs::msg::String>::SharedPtr status_;
  rclcpp::Publisher<Float64MultiArray>::SharedPtr reports_;
  std::vector<std::shared_ptr<void>> handles_;
};

}  // namespace arm_controller

PLUGINLIB_EXPORT_CLASS(arm_controller::Controller,
                       controller_interface::ChainableControllerInterface)
