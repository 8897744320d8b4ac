// Drives a generated package's core. It reads rows of doubles, and answers each step with one.

#include <chrono>
#include <cstdio>
#include <optional>

#include "mailbox.hpp"
#include "messages.hpp"

using namespace test_controller;

static double allocations = 0;

#ifdef __SANITIZE_ADDRESS__
extern "C" int __sanitizer_install_malloc_and_free_hooks(
    void (*)(const volatile void *, std::size_t), void (*)(const volatile void *));
static const int hooks = __sanitizer_install_malloc_and_free_hooks(
    [](const volatile void *, std::size_t) { ++allocations; }, [](const volatile void *) {});
#endif

enum Kind { START, STEP, EVENT, CONFIGURE, COMMAND };

struct Row {
  double kind, number;
  Vector q, v;
  Reference reference;
  Payload payload;
};

struct Answer {
  Vector command;
  double allocations, seconds;
  char status[400];
};

int main() {
  std::optional<Loop> loop;
  Mailbox<Setup> setups;
  Parameters parameters;
  double in_loop = 0;
  for (Row row; std::fread(&row, sizeof row, 1, stdin) == 1;) {
    const auto kind = static_cast<Kind>(row.kind);
    if (kind == START) parameters = {};
    if (kind == CONFIGURE) {
      parameters.natural_frequency = row.q;
      parameters.payload = row.payload;
      parameters.reference_lead = row.number;
      if (!problem_with(parameters).empty()) return 2;
      setups.post(Setup(parameters));
    }

    const double before = allocations;
    const auto began = std::chrono::steady_clock::now();
    const Vector *command = nullptr;
    if (kind == START) loop.emplace(Setup(), row.number != 0, State::ENGAGED);
    if (const Setup *setup = setups.take()) loop->reconfigure(*setup);
    if (kind == EVENT) loop->handle(static_cast<Event>(row.number));
    if (kind == COMMAND) loop->receive(row.number, row.q);
    if (kind == STEP) command = loop->step(row.number, row.q, row.v, row.reference);
    const Snapshot snapshot = loop->snapshot();
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
    in_loop += allocations - before;
    if (kind != STEP) continue;

    Answer answer{command ? *command : filled(UNSET), in_loop, took.count(), {}};
    explain(snapshot).copy(answer.status, sizeof answer.status);
    std::fwrite(&answer, sizeof answer, 1, stdout);
    std::fflush(stdout);
  }
#ifdef __SANITIZE_ADDRESS__
  if (hooks == 0 || allocations == 0) return 3;  // the messages allocate, so the count is broken
#endif
}
