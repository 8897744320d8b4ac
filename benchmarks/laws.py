"""What one cycle costs under each law on the Panda, against computed torque.

A cycle is all of `Controller.step` along a trajectory: the reference, the law, the safety layer,
learning, and the observer with its collision check. "Until the command" is the part of it that a
node spends before it publishes.
"""

import time

import numpy as np

import lagrange_control as lc

CYCLES, REPEATS, RATE = 100, 25, 1000.0
LAWS = {
    "computed_torque": {},
    "gravity_compensation": {},
    "pid": {},
    "passivity": {},
    "robust": {},
    "adaptive": {},
    "adaptive, all links": {"adapt": "links"},
    "joint_impedance": {},
    "cartesian_impedance": {},
}


class Bench:
    """One controller in a closed loop, whose own time alone is counted."""

    def __init__(self, model: lc.Model, name: str) -> None:
        law = name.partition(",")[0]
        start = np.array([0.0, -0.4, 0.0, -1.9, 0.0, 1.6, 0.5])
        self.plant = lc.Plant(model, position=start)
        self.controller = lc.Controller(
            model, law=law, rate=RATE, collision_reaction="stop", **LAWS[name]
        )
        if law != "gravity_compensation":
            self.controller.follow(lc.demo_motion(model, start))
        self.best = self.best_latency = np.inf
        self._sent = 0.0
        loop = self.controller._loop
        review = loop._review

        def timed_review(*arguments: object) -> None:
            self._sent = time.perf_counter()
            review(*arguments)

        loop._review = timed_review

    def repeat(self) -> None:
        whole, latency = [], []
        for _ in range(CYCLES):
            state = self.plant.measure()
            start = time.perf_counter()
            command = self.controller.step(state.time, state.position, state.velocity)
            whole.append(time.perf_counter() - start)
            latency.append(self._sent - start)
            self.plant.step(command, 1 / RATE)
        self.best = min(self.best, np.median(whole))
        self.best_latency = min(self.best_latency, np.median(latency))


def main() -> None:
    model = lc.Model(lc.load_robot("panda"))
    benches = {name: Bench(model, name) for name in LAWS}
    for _ in range(REPEATS):  # interleaved, so that a busy machine slows all alike
        for bench in benches.values():
            bench.repeat()
    peer = benches["computed_torque"].best
    print("| Measure | Ours | Peer | Ratio |\n| --- | --- | --- | --- |")
    for name, bench in benches.items():
        if bench.controller.mode != "engaged":
            raise SystemExit(f"{name} stopped: {bench.controller.cause}")
        ours = f"{1e6 * bench.best:.0f} µs ({1e6 * bench.best_latency:.0f} until the command)"
        theirs = f"{1e6 * peer:.0f} µs, computed_torque"
        print(f"| One cycle, {name} | {ours} | {theirs} | {bench.best / peer:.2f} |")


if __name__ == "__main__":
    main()
