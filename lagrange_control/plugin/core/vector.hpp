// One number for each joint, and the little linear algebra that the loop needs. Nothing allocates.

#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <numeric>

#include "arm.hpp"

namespace arm_controller {

inline constexpr std::size_t N = arm::JOINTS;
inline constexpr double INF = std::numeric_limits<double>::infinity();
inline constexpr double UNSET = std::numeric_limits<double>::quiet_NaN();
inline constexpr double PI = 3.141592653589793;

using Vector = std::array<double, N>;
using Mask = std::array<bool, N>;

/// The vector whose entry i is `entry(i)`.
template <typename Entry>
auto each(Entry entry) {
  std::array<decltype(entry(N)), N> result;
  for (std::size_t i = 0; i < N; ++i) result[i] = entry(i);
  return result;
}

inline Vector filled(double value) {
  return each([&](auto) { return value; });
}
inline Vector operator+(const Vector &x, const Vector &y) {
  return each([&](auto i) { return x[i] + y[i]; });
}
inline Vector operator-(const Vector &x, const Vector &y) {
  return each([&](auto i) { return x[i] - y[i]; });
}
/// Joint by joint.
inline Vector operator*(const Vector &x, const Vector &y) {
  return each([&](auto i) { return x[i] * y[i]; });
}
inline Vector operator*(double factor, const Vector &x) {
  return each([&](auto i) { return factor * x[i]; });
}

inline double sign(double x) { return x > 0 ? 1.0 : x < 0 ? -1.0 : 0.0; }
inline double clip(double x, double low, double high) { return std::min(std::max(x, low), high); }
inline double largest(const Vector &x) { return *std::max_element(x.begin(), x.end()); }
inline double dot(const Vector &x, const Vector &y) {
  return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
}
inline bool any(const Mask &mask) {
  return std::find(mask.begin(), mask.end(), true) != mask.end();
}

/// Whether every |value| is at most its bound. NaN is within nothing.
inline bool within(const Vector &values, const Vector &bounds) {
  return !any(each([&](auto i) { return !(std::abs(values[i]) <= bounds[i]); }));
}
inline bool all_finite(const Vector &values) {
  return !any(each([&](auto i) { return !std::isfinite(values[i]); }));
}

/// The joint whose |value| is the largest share of its bound.
inline std::size_t worst(const Vector &values, const Vector &bounds) {
  const Vector shares = each([&](auto i) { return std::abs(values[i]) / bounds[i]; });
  return static_cast<std::size_t>(std::max_element(shares.begin(), shares.end()) - shares.begin());
}

/// `q`, with each turning joint moved by whole turns to where it is nearest to `last`.
inline Vector unwrapped(const Vector &q, const Vector &last) {
  return each([&](auto i) {
    return arm::TURNING[i] ? q[i] + 2 * PI * std::nearbyint((last[i] - q[i]) / (2 * PI)) : q[i];
  });
}

struct Matrix {
  std::array<double, N * N> entries;  // row by row

  double &operator()(std::size_t i, std::size_t j) { return entries[i * N + j]; }
  double operator()(std::size_t i, std::size_t j) const { return entries[i * N + j]; }

  Vector operator*(const Vector &x) const {
    Vector product{};
    for (std::size_t i = 0; i < N; ++i)
      for (std::size_t j = 0; j < N; ++j) product[i] += (*this)(i, j) * x[j];
    return product;
  }

  Matrix plus_diagonal(const Vector &diagonal) const {
    Matrix sum = *this;
    for (std::size_t i = 0; i < N; ++i) sum(i, i) += diagonal[i];
    return sum;
  }
};

inline Matrix operator*(double factor, Matrix A) {
  for (double &entry : A.entries) entry *= factor;
  return A;
}

/// The x with A x = b in the rows and columns of `part`, and zero elsewhere.
/// An inertia matrix is positive definite, so Gaussian elimination needs no pivoting.
inline Vector solve(Matrix A, Vector b, const Mask &part) {
  for (std::size_t k = 0; k < N; ++k) {
    for (std::size_t i = k + 1; part[k] && i < N; ++i) {
      const double factor = A(i, k) / A(k, k);
      for (std::size_t j = k; j < N; ++j) A(i, j) -= factor * A(k, j);
      b[i] -= factor * b[k];
    }
  }
  Vector x{};
  for (std::size_t i = N; i-- > 0;) {
    for (std::size_t j = i + 1; j < N; ++j) b[i] -= A(i, j) * x[j];
    x[i] = part[i] ? b[i] / A(i, i) : 0.0;
  }
  return x;
}

}  // namespace arm_controller
