// The last few values of a series.

#pragma once

#include <array>
#include <cstddef>

namespace arm_controller {

template <typename Value, std::size_t CAPACITY>
class Ring {
public:
  std::size_t size() const { return size_; }
  const Value &operator[](std::size_t i) const { return values_[(first_ + i) % CAPACITY]; }
  const Value &back() const { return (*this)[size_ - 1]; }

  /// When it is full, the oldest value goes.
  void push(const Value &value) {
    if (size_ == CAPACITY) drop_oldest();
    values_[(first_ + size_++) % CAPACITY] = value;
  }
  void drop_oldest() {
    first_ = (first_ + 1) % CAPACITY;
    --size_;
  }
  void clear() { size_ = 0; }

private:
  std::array<Value, CAPACITY> values_{};
  std::size_t first_ = 0, size_ = 0;
};

}  // namespace arm_controller
