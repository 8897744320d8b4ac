// Runs every guard after a command, and gives the mildest answer that is safe.
// It mirrors control/supervisor.py.

#pragma once

#include "barrier.hpp"
#include "brake.hpp"
#include "estimator.hpp"
#include "guards.hpp"
#include "laws.hpp"
#include "oscillation.hpp"
#include "output.hpp"

namespace arm_controller {

class Supervisor {
public:
  double softening = 1.0;  // what is left of the default ω, after ringing
  double brake_softening = 1.0;
  bool is_near_limit = true;  // as of the last cycle: the repulsion starts from zero anyway

  /// Why the arm must stop, if it must. There is a `brake` only under that law.
  Cause review(const Tuning &tuning, const Cycle &cycle, Law law, Brake *brake,
               const Estimator &estimator, const Output &output) {
    if (cycle.t >= next_look_) {
      next_look_ = cycle.t + barrier::LOOK_PERIOD;
      is_near_limit = Barrier(tuning).is_near(cycle);
    }
    commands_.push({cycle.q, output.total});
    Cause fault;
    // Only the node knows the motion that its commands are for, so it watches for ringing itself.
    if (law != Law::FORWARD) fault = ringing(tuning, cycle, law, brake, estimator);
    if (fault || law == Law::BRAKE) return fault;
    fault = guards_.fault(tuning, cycle, output.at_effort_limit);
    if (fault || law != Law::COMPUTED_TORQUE) return fault;
    return guards_.stuck(tuning, cycle, estimator.still, output.total);
  }

private:
  /// The brake and default gains are softened. Gains that a user chose stop the arm.
  Cause ringing(const Tuning &tuning, const Cycle &cycle, Law law, Brake *brake,
                const Estimator &estimator) {
    using namespace supervisor;
    const Noise &noise = estimator.noise;
    const Vector least = each([&](auto i) {
      // An estimate has the encoder's counts and the stamps' jitter.
      const double rough =
          noise.resolution[i] * tuning.parameters.rate + JITTER_SHARE * std::abs(cycle.v[i]);
      return arm::MAX_OSCILLATION[i] + NOISE_SIGMAS * noise.velocity[i] +
             (estimator.velocities.estimated[i] ? rough : 0.0);
    });
    for (std::size_t i = 0; i < N; ++i) {
      const double step = std::abs(cycle.a_d[i] - last_acceleration_[i]);
      const bool is_tuned = std::isfinite(arm::TUNED_INERTIA[i]);
      if (is_tuned && step > guards::ACCELERATION_STEP * arm::RADIAN[i]) stepped_at_ = cycle.t;
    }
    last_acceleration_ = cycle.a_d;
    const auto found = law == Law::COMPUTED_TORQUE
                           ? oscillation_.update(cycle.t, cycle.e_dot, cycle.v_d, least)
                           : oscillation_.update(cycle.t, cycle.v, {}, least);
    if (!found) return {};
    const bool is_slow = found->frequency < oscillation::SLOWEST_RINGING;
    // The world can push slowly and regularly, but seldom harder every time.
    const bool is_pushed = is_slow && law != Law::BRAKE && (law == Law::STANDBY || !found->swells);
    if (is_pushed || !is_driven(tuning, *found)) return {};
    oscillation_.clear();
    // A step in the reference's acceleration rings the gears of an arm that is known to be stable.
    const double overdue = std::max((cycle.t - stepped_at_) / GEAR_RINGING_TIME - 1, 0.0);
    const double excused = GEAR_RINGING * arm::RADIAN[found->joint] * std::exp(-overdue);
    if (law == Law::COMPUTED_TORQUE && !is_slow && found->amplitude < excused) return {};
    // Gears ring on for a while by themselves.
    if (cycle.t - rang_at_ < DYING_TIME && found->amplitude < 1.2 * rang_by_) return {};
    rang_at_ = cycle.t;
    rang_by_ = found->amplitude;
    const Cause cause{Cause::RINGING, found->joint, found->frequency, found->amplitude};
    const double factor = std::min(2 * std::pow(found->growth, 1.5), 10.0);
    if (law == Law::BRAKE) {
      brake->soften(cycle.t, factor);
      return {};
    }
    if (is_slow) return cause;
    brake_softening = std::max(brake_softening / factor, SOFTEST);
    // Without its rotors in the model, a softer arm could not track.
    if (largest(arm::ARMATURE) == 0 || has_chosen_frequency(tuning.parameters) ||
        softening <= SOFTEST)
      return cause;
    // The roll-off comes down with ω, so the gain at the resonance falls as its square.
    softening = std::max(softening / std::pow(factor, 0.7), SOFTEST);
    return {};
  }

  /// Whether the feedback swings too, as it does not when a hand shakes a floating arm.
  bool is_driven(const Tuning &tuning, const Oscillation &found) const {
    const std::size_t i = found.joint, size = commands_.size();
    const double cycles =
        std::max(std::nearbyint(tuning.parameters.rate / found.frequency / 2), 1.0);
    const std::size_t half = std::min(static_cast<std::size_t>(cycles), (size - 1) / 2);
    // A second difference over half periods leaves out what the motion itself takes.
    const auto bend = [&](std::size_t k, auto of) {
      return of(k + 2 * half) - 2 * of(k + half) + of(k);
    };
    const auto torque = [&](std::size_t k) { return commands_[k].torque[i]; };
    const auto weight = [&](std::size_t k) { return tuning.dynamics.gravity(commands_[k].q)[i]; };
    std::size_t widest = size - std::min(size, 4 * half);
    for (std::size_t k = widest; k + 2 * half < size; ++k) {
      if (std::abs(bend(k, torque)) > std::abs(bend(widest, torque))) widest = k;
    }
    const double swing = std::abs(bend(widest, torque) - bend(widest, weight)) / 4;
    // The damper acts on the rotor alone, which may be far lighter than the link.
    const double link = tuning.lightest_inertia[i];
    const double inertia = std::min(link, arm::ARMATURE[i] > 0 ? arm::ARMATURE[i] : link / 10);
    return swing > supervisor::LEAST_FEEDBACK * inertia * found.amplitude;
  }

  struct Command {
    Vector q, torque;
  };

  Guards guards_;
  OscillationDetector oscillation_;
  Ring<Command, supervisor::HISTORY> commands_;
  Vector last_acceleration_{};
  double stepped_at_ = -INF, next_look_ = -INF, rang_at_ = -INF, rang_by_ = 0.0;
};

}  // namespace arm_controller
