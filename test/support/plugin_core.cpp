// Drives a generated package's core. Each row of doubles has a kind, a length and its values.

#include <chrono>
#include <cstdio>

#include "core.hpp"

using namespace test_controller;

static double allocations = 0;

#ifdef __SANITIZE_ADDRESS__
extern "C" int __sanitizer_install_malloc_and_free_hooks(
    void (*)(const volatile void *, std::size_t), void (*)(const volatile void *));
static const int hooks = __sanitizer_install_malloc_and_free_hooks(
    [](const volatile void *, std::size_t) { ++allocations; }, [](const volatile void *) {});
#endif

enum Kind { LOAD, START, WRITE, COMMANDS, GUIDANCE, PARAMETERS, STEP };

static Core core;

/// It answers with the allocations, the time taken, the report and the status.
static void step(double period, double stamp, Event request) {
  const double before = allocations;
  const auto began = std::chrono::steady_clock::now();
  core.step(period, stamp, request);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
  const double figures[] = {allocations - before, took.count(), PROGRAM};
  const double *report = core.reports.take();
  char status[400] = {};
  explain(report).copy(status, sizeof status);
  std::fwrite(figures, sizeof figures, 1, stdout);
  std::fwrite(report, sizeof(double), REPORTED, stdout);
  std::fwrite(status, sizeof status, 1, stdout);
}

int main() {
  for (double head[2]; std::fread(head, sizeof head, 1, stdin) == 1;) {
    std::vector<double> x(static_cast<std::size_t>(head[1]));
    if (std::fread(x.data(), sizeof(double), x.size(), stdin) != x.size()) return 2;
    const auto kind = static_cast<Kind>(head[0]);
    if (kind == LOAD) std::putchar(core.load(x[0]));
    if (kind == START) core.start(x[0] != 0);
    if (kind == WRITE) std::copy(x.begin() + 1, x.end(), &core.memory[std::size_t(x[0])]);
    if (kind == COMMANDS) std::putchar(core.post_commands(x));
    if (kind == GUIDANCE) std::putchar(core.post_guidance(x));
    if (kind == PARAMETERS) std::putchar(core.post_parameters(x));
    if (kind == STEP) step(x[0], x[1], static_cast<Event>(x[2]));
    std::fflush(stdout);
  }
#ifdef __SANITIZE_ADDRESS__
  if (hooks == 0 || allocations == 0) return 3;  // the rows allocate, so the count is broken
#endif
}
