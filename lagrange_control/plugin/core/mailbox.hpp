// Passes the newest value from one thread to another. Neither ever waits.

#pragma once

#include <array>
#include <atomic>

namespace arm_controller {

/// A triple buffer: writer and reader each own a slot, and swap it for the one in the middle.
template <typename Value>
class Mailbox {
public:
  void post(const Value &value) {
    slots_[writing_] = value;
    writing_ = middle_.exchange(writing_ | FRESH) & ~FRESH;
  }

  /// The newest value, which stays valid until the next call. Null if none has come since the last.
  const Value *take() {
    if (!(middle_.load() & FRESH)) return nullptr;
    reading_ = middle_.exchange(reading_) & ~FRESH;
    return &slots_[reading_];
  }

private:
  static_assert(std::atomic<unsigned>::is_always_lock_free);
  static constexpr unsigned FRESH = 4;
  std::array<Value, 3> slots_{};
  unsigned writing_ = 0, reading_ = 1;
  std::atomic<unsigned> middle_{2};
};

}  // namespace arm_controller
