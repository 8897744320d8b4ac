// The control loop: one step, and the state that lasts from one to the next.
// It mirrors control/loop.py. Nothing here allocates, locks or throws.

#pragma once

#include <optional>

#include "fade.hpp"
#include "follower.hpp"
#include "integral.hpp"
#include "modes.hpp"
#include "supervisor.hpp"

namespace arm_controller {

/// What other threads read: all of it is from one moment.
struct Snapshot {
  State state = State::STANDBY;
  Cause cause;
  bool is_blind = false;    // no state can be trusted
  bool is_waiting = false;  // for a reference that starts at the arm
  double softening = 1.0;
  Mask distrusted{}, backwards{};
};

/// One thread at a time may use it, and each request acts between two steps.
class Loop {
public:
  /// A chained loop follows references, and any other forwards commands.
  Loop(const Setup &setup, bool is_chained, State state)
      : tuning_(setup, 1.0),
        integral_(tuning_),
        is_chained_(is_chained),
        state_(state) {}

  /// Answer a sample, at a time later than the last. Null until there has been a good one.
  const Vector *step(double t, const Vector &q, const Vector &v, const Reference &given) noexcept {
    if (estimate(t, q, v)) {
      if (!is_chained_) watch_commands(t);
      const Cycle cycle = make_cycle(t, given), seen = command(cycle);
      last_ = cycle;
      review(cycle, seen);
    } else if (is_blind_ && last_) {
      coast();
    }
    return output_.has_command ? &output_.command : nullptr;
  }

  /// Take in a finite command to forward.
  void receive(double t, const Vector &given) noexcept {
    forwarded_ = given;
    received_ = t;
  }

  /// Make the transition that the table gives.
  void handle(Event event, const Cause &cause = {}) noexcept {
    if (event == Event::ENGAGE || event == Event::STANDBY) estimator_.accept_readings();
    const Transition &transition = TRANSITIONS[static_cast<std::size_t>(event)];
    const State after = transition.after[static_cast<std::size_t>(state_)];
    if (after == state_) return;
    state_ = after;
    cause_ = cause;
    restart();
    if (law() != Law::BRAKE) brake_.reset();
    transition.fades ? fade_.begin() : fade_.drop();
  }

  /// Go on with other gains or another payload, without a torque step.
  void reconfigure(const Setup &setup) noexcept {
    const Tuning next(setup, supervisor_.softening);
    if (last_ && law() == Law::BRAKE) {  // for a new payload
      fade_.add(tuning_.dynamics.gravity(last_->q) - next.dynamics.gravity(last_->q));
    }
    if (must_restart_ || next.softening < tuning_.softening) {
      outgoing_.reset();  // the torque that rang must go at once
    } else if (!outgoing_) {
      outgoing_.emplace(Outgoing{tuning_, integral_.value});
    }
    // After a new payload, the integral may hold the weight that the model now carries too.
    if (!(next.dynamics == tuning_.dynamics)) integral_.value = {};
    tuning_ = next;
    integral_.retune(tuning_);
  }

  Snapshot snapshot() const noexcept {
    return {state_,
            cause_,
            is_blind_,
            law() == Law::COMPUTED_TORQUE && !follower_.is_following,
            tuning_.softening,
            estimator_.velocities.distrusted,
            brake_ ? brake_->backwards.joints() : Mask{}};
  }

private:
  Law law() const {
    if (state_ == State::ENGAGED) return is_chained_ ? Law::COMPUTED_TORQUE : Law::FORWARD;
    return state_ == State::STANDBY ? Law::STANDBY : Law::BRAKE;
  }

  bool estimate(double t, const Vector &q, const Vector &v) {
    const bool gap = t - seen_ > tuning_.state_timeout();
    seen_ = t;
    if (last_ && t - last_->t > tuning_.state_timeout()) lose_feedback();
    const Verdict verdict = estimator_.take(t, q, v, gap);
    if (verdict == Verdict::DROPPED) return false;
    is_blind_ = false;
    if (verdict != Verdict::GOOD && brake_) brake_->skip_to(estimator_.q);
    if (verdict == Verdict::SHIFTED && !brake_) fade_.begin();
    if (verdict == Verdict::SLIPPED) handle(Event::FAULT, estimator_.positions.slip);
    if (any(estimator_.frozen)) handle(Event::FAULT, estimator_.frozen_cause());
    return true;
  }

  /// Late commands are bridged by the brake. If they stay away, that becomes a stop.
  void watch_commands(double t) {
    const double late = t - received_ - tuning_.period() - tuning_.parameters.command_timeout;
    handle(late > 0 ? Event::ABORT : Event::MOVE);
    // Until commands have flowed, there are none to miss.
    has_flowed_ = late <= 0 || (has_flowed_ && state_ == State::HALTED);
    if (has_flowed_ && late > arm::STATE_TIMEOUT) handle(Event::FAULT, {Cause::NO_COMMANDS});
  }

  /// The state beside its reference. A law that is due to take over does so here.
  Cycle make_cycle(double t, const Reference &given) {
    const Vector &q = estimator_.q, &v = estimator_.v;
    // After a gap, integrators take no giant step on one sample's word.
    const double dt = last_ ? std::min(t - last_->t, 3 * tuning_.period()) : tuning_.period();
    if (law() == Law::COMPUTED_TORQUE) follow(t, given);
    if (must_restart_ && law() != Law::BRAKE) {
      must_restart_ = false;
      rate_error_.reset();
      if (law() == Law::COMPUTED_TORQUE) {
        integral_.value = {};
        late_a_d_ = follower_.reference.a;
      }
    }
    if (law() != Law::COMPUTED_TORQUE) return {t, dt, q, v, q, v, {}, {}, {}};
    const Reference &r = follower_.reference;
    return {t, dt, q, v, r.q, r.v, r.a, r.q - q, r.v - v};
  }

  void follow(double t, const Reference &given) {
    if (must_restart_) follower_.hold(estimator_.q);
    const bool was_waiting = !follower_.is_following && !must_restart_;
    if (const Cause fault = follower_.take(tuning_, t, given)) {
      handle(Event::FAULT, fault);
    } else if (was_waiting && follower_.is_following) {
      fade_.begin();
    }
  }

  /// Law or brake, then limits. It returns the cycle as the law saw it.
  Cycle command(const Cycle &cycle) {
    Cycle seen = cycle;
    Vector torque{};
    bool is_capped = false;
    if (law() == Law::FORWARD) {
      torque = total_of(forwarded_, cycle.q);
    } else if (law() != Law::BRAKE) {
      const Cycle smooth = rolled_off(cycle);
      seen = within_reach(tuning_, smooth);
      torque = driving(tuning_, seen, integral_.value);
      is_capped = cap_feedback(tuning_, torque, cycle, law() == Law::COMPUTED_TORQUE);
      if (outgoing_) {
        const Tuning &old = outgoing_->tuning;
        Vector before = driving(old, within_reach(old, smooth), outgoing_->integral);
        cap_feedback(old, before, cycle, law() == Law::COMPUTED_TORQUE);
        fade_.add(before - torque);
      }
    }
    outgoing_.reset();
    if (!within(torque, filled(output::NO_LIMIT))) handle(Event::FAULT, {Cause::BAD_TORQUE});
    if (law() == Law::BRAKE) {
      torque = braking(cycle);
      is_capped = cap_feedback(tuning_, torque, cycle, false);
    }
    torque = fade_.apply(torque, output_.has_command ? &output_.total : nullptr, cycle.dt);
    output_.update(tuning_, torque, cycle.q, cycle.dt, is_capped);
    return seen;
  }

  /// The cycle with its velocity error low-passed, which delays no feedforward.
  Cycle rolled_off(Cycle cycle) {
    const bool follows = law() == Law::COMPUTED_TORQUE;
    const double time = (follows ? tuning_.law : tuning_.calm).roll_off;
    const Vector error = follows ? cycle.e_dot : -1 * cycle.v, last = rate_error_.value_or(error);
    rate_error_ = time > 0 ? last + cycle.dt / (time + cycle.dt) * (error - last) : error;
    if (time == 0) return cycle;
    cycle.v = (follows ? cycle.v_d : Vector{}) - *rate_error_;
    if (follows) cycle.e_dot = *rate_error_;
    return cycle;
  }

  /// The law's torque, plus the repulsion from the limits.
  Vector driving(const Tuning &tuning, const Cycle &cycle, const Vector &integral) const {
    const bool follows = law() == Law::COMPUTED_TORQUE;
    const Vector torque = follows ? computed_torque(tuning, ahead(cycle, late_a_d_), integral)
                                  : standby(tuning, cycle);
    return supervisor_.is_near_limit ? torque + Barrier(tuning).torque(cycle, follows) : torque;
  }

  Vector braking(const Cycle &cycle) {
    if (!brake_) brake_.emplace(cycle, tuning_.period(), supervisor_.brake_softening);
    const Vector weight = tuning_.dynamics.gravity(cycle.q) + arm::TORQUE_OFFSET;
    return brake_->torque(cycle, estimator_.noise.velocity, weight);
  }

  /// The integrator and the guards, whose verdicts act from the next cycle on.
  void review(const Cycle &cycle, const Cycle &seen) {
    if (law() == Law::COMPUTED_TORQUE) {
      integral_.add(tuning_.law.ki, seen, output_.saturated);
      late_a_d_ = late_a_d_ + seen.dt / (arm::FEEDFORWARD_LEAD + seen.dt) * (seen.a_d - late_a_d_);
    }
    Brake *const brake = brake_ ? &*brake_ : nullptr;
    if (const Cause fault = supervisor_.review(tuning_, cycle, law(), brake, estimator_, output_)) {
      handle(Event::FAULT, fault);
    }
    if (supervisor_.softening != tuning_.softening) reconfigure(tuning_);
  }

  /// The law takes over from the arm's next state.
  void restart() {
    must_restart_ = true;
    outgoing_.reset();
  }

  void lose_feedback() {
    is_blind_ = true;
    restart();
    brake_.reset();
  }

  /// Open loop: the gravity of the last trusted position.
  void coast() {
    lose_feedback();
    if (law() != Law::BRAKE) fade_.begin();
    output_.update(tuning_, tuning_.dynamics.gravity(last_->q), last_->q, tuning_.period(), false);
  }

  struct Outgoing {
    Tuning tuning;
    Vector integral;
  };

  Tuning tuning_;
  std::optional<Outgoing> outgoing_;  // that of the last cycle, if it has been replaced
  Estimator estimator_;
  Follower follower_;
  Integral integral_;
  Vector late_a_d_{};
  std::optional<Brake> brake_;
  Fade fade_;
  Output output_;
  Supervisor supervisor_;

  bool is_chained_;
  State state_;
  Cause cause_;
  std::optional<Cycle> last_;
  std::optional<Vector> rate_error_;
  bool must_restart_ = true, is_blind_ = false, has_flowed_ = false;
  double seen_ = -INF;  // when the last sample came, good or bad
  Vector forwarded_{};
  double received_ = -INF;
};

}  // namespace arm_controller
