"""A law of your own: PD with the model's torque fed forward along the reference.

Run this file, or put its folder on PYTHONPATH and use the setting law=pd_plus:PdPlus.
"""

from types import MappingProxyType

import lagrange_control as lc


class PdPlus(lc.Law):
    """τ = M(q_d) a_d + C(q_d, v_d) v_d + g(q_d) + friction(v_d) + gain × M(q)(Kp e + Kd ė)."""

    defaults = MappingProxyType({"gain": 1.0})

    def torque(self, cycle):
        tuning, dynamics = self.tuning, self.tuning.dynamics
        needed = dynamics.inverse_dynamics(cycle.q_d, cycle.v_d, cycle.a_d)
        pull = self.parameters["gain"] * (tuning.kp * cycle.e + tuning.kd * cycle.e_dot)
        return needed + tuning.friction(cycle.v_d, needed) + dynamics.mass_matrix(cycle.q) @ pull


if __name__ == "__main__":
    model = lc.Model(lc.load_robot("two_link"))
    controller = lc.Controller(model, law=PdPlus, law_parameters=["gain=0.5"])
    controller.follow(lc.demo_motion(model))
    log = lc.simulate(lc.Plant(model), controller, duration=3.0)
    print(f"Largest error: {1e3 * abs(log.reference_position - log.position).max():.3f} mrad")
