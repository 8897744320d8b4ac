// The generated step with its memory, and the ways in and out for another thread. No ROS is here.

#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <sstream>
#include <string>
#include <vector>

#include "arm.hpp"

namespace arm_controller {

/// Passes the newest values from one thread to another, and neither ever waits. Writer and reader
/// each own a slot, and swap it for the one in the middle.
template <std::size_t Size>
class Mailbox {
public:
  void post(const double *values) {
    std::copy_n(values, Size, slots_[writing_].begin());
    writing_ = middle_.exchange(writing_ | FRESH) & ~FRESH;
  }

  /// They stay valid until the next call. Null if none have come since the last.
  const double *take() {
    if (!(middle_.load() & FRESH)) return nullptr;
    reading_ = middle_.exchange(reading_) & ~FRESH;
    return slots_[reading_].data();
  }

private:
  static constexpr unsigned FRESH = 4;
  std::array<std::array<double, Size>, 3> slots_{};
  unsigned writing_ = 0, reading_ = 1;
  std::atomic<unsigned> middle_{2};
};

inline bool are_finite(const std::vector<double> &values) {
  return std::all_of(values.begin(), values.end(), [](double x) { return std::isfinite(x); });
}

/// The manager's loop owns `memory`. One other thread may post, and take `reports`.
class Core {
public:
  std::array<double, SIZE> memory{};
  Mailbox<REPORTED> reports;

  /// Take the parameters for this rate, and say whether there are any.
  bool load(double rate) {
    const auto is_nearer = [&](double a, double b) { return std::abs(a - rate) < std::abs(b - rate); };
    const double *nearest = std::min_element(std::begin(RATES), std::end(RATES), is_nearer);
    std::copy_n(MEMORIES[nearest - RATES], SIZE, memory.begin());
    return std::abs(*nearest - rate) <= 0.15 * rate;
  }

  void start(bool is_chained) {
    activate(memory.data());
    memory[at::HOST_IS_CHAINED] = is_chained;
    commands_.take();  // what came meanwhile is old
    guidance_.take();
  }

  /// One cycle on the sample in `memory`. Nothing here allocates, locks or throws.
  void step(double period, double stamp, Event request) noexcept {
    if (const double *given = parameters_.take()) {
      for (std::size_t k = 0; k < REPORTED; ++k) {
        if (given[REPORTED + k] != 0) memory[k] = given[k];
      }
      memory[at::HOST_IS_RETUNED] = 1;
    }
    if (const double *given = guidance_.take()) std::copy_n(given, GUIDANCE, &memory[REPORTED]);
    if (const double *given = commands_.take()) {
      std::copy_n(given, JOINTS, &memory[at::COMMANDS_VALUES]);
      memory[at::COMMANDS_IS_NEW] = 1;
    }
    memory[at::HOST_PERIOD] = period;
    memory[at::HOST_STAMP] = stamp;
    memory[at::HOST_REQUEST] = static_cast<int>(request);
    update(memory.data());
    reports.post(memory.data());
  }

  // Each of these says whether the message was of the right form.
  bool post_commands(const std::vector<double> &values) {
    const bool fits = values.size() == JOINTS && are_finite(values);
    if (fits) commands_.post(values.data());
    return fits;
  }
  bool post_guidance(const std::vector<double> &values) {
    return are_finite(values) && post_signed(guidance_, values);
  }
  bool post_parameters(const std::vector<double> &values) {
    return post_signed(parameters_, values);
  }

private:
  static constexpr std::size_t GUIDANCE = SIZE - REPORTED;

  template <std::size_t Size>
  static bool post_signed(Mailbox<Size> &mailbox, const std::vector<double> &values) {
    const bool fits = values.size() == 1 + Size && values[0] == PROGRAM;
    if (fits) mailbox.post(&values[1]);
    return fits;
  }

  Mailbox<JOINTS> commands_;
  Mailbox<GUIDANCE> guidance_;
  Mailbox<2 * REPORTED> parameters_;  // new values, and then which of them to take
};

/// A report's mode, a colon, its cause, and the faults that the loop is working round.
inline std::string explain(const double *report) {
  const auto index = [&](std::size_t k) { return static_cast<std::size_t>(report[k]); };
  const auto state = static_cast<State>(index(at::STATE));
  std::ostringstream text;
  text << STATE_NAMES[index(at::STATE)] << ":";
  const char *words = WORDS[index(at::CAUSE + 1)][index(at::CAUSE + 2)];
  if (*words) text << " ";
  for (; *words; ++words) {
    if (*words == '\001') {
      text.precision(words[2] - '0');
      text << report[at::CAUSE + 3 + (words[1] == '1')];
      words += 2;
    } else {
      text << *words;
    }
  }
  if (state == State::HALTED && !index(at::CAUSE + 1)) text << " Braking until commands come.";
  if (state == State::ENGAGED && index(at::HOST_IS_CHAINED) && index(at::CHAIN_IS_WAITING)) {
    text << " Holding until a reference starts at the arm.";
  }
  if (index(at::IS_BLIND)) text << " The states are impossible, so only gravity is commanded.";
  if (report[at::SOFTENING_AFTER_RINGING] < 1) text << " The default ω was lowered: a joint rang.";
  for (std::size_t i = 0; i < JOINTS; ++i) {
    if (index(at::ESTIMATOR_VELOCITY_IS_DISTRUSTED + i)) {
      text << " The velocity of " << JOINT_NAMES[i] << " is wrong, and is estimated instead.";
    }
  }
  return text.str();
}

}  // namespace arm_controller
