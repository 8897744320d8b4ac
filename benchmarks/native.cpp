// Dynamics timed inside native code: Pinocchio's C++, or any C function of the same kind.

#include <pinocchio/algorithm/aba-derivatives.hpp>
#include <pinocchio/algorithm/rnea-derivatives.hpp>
#include <pinocchio/algorithm/rnea.hpp>

using State = Eigen::Map<const Eigen::VectorXd>;
using Function = void(const double *q, const double *v, const double *a, double *tau);
using Derivatives = void(const double *q, const double *v, const double *x, double *, double *, double *);

// A chain of revolute joints about z. Each has a row-major 4 x 4 placement, ten inertial
// parameters and a rotor inertia.
extern "C" void *make_model(long n, const double *placements, const double *parameters,
                            const double *rotors)
{
    auto *model = new pinocchio::Model;
    for (long i = 0; i < n; i++) {
        const Eigen::Matrix4d placement = Eigen::Matrix4d::Map(placements + 16 * i).transpose();
        const auto joint = model->addJoint(i, pinocchio::JointModelRZ(), pinocchio::SE3(placement),
                                           std::to_string(i));
        model->inertias[joint] =
            pinocchio::Inertia::FromDynamicParameters(State(parameters + 10 * i, 10));
    }
    model->armature = State(rotors, n);
    return new std::pair<pinocchio::Model, pinocchio::Data>(*model, pinocchio::Data(*model));
}

extern "C" void run_pinocchio(void *made, long count, long n, const double *q, const double *v,
                              const double *a, double *tau)
{
    auto &[model, data] = *static_cast<std::pair<pinocchio::Model, pinocchio::Data> *>(made);
    for (long i = 0; i < count * n; i += n)
        Eigen::VectorXd::Map(tau + i, n) =
            pinocchio::rnea(model, data, State(q + i, n), State(v + i, n), State(a + i, n));
}

extern "C" void run_function(Function *function, long count, long n, const double *q,
                             const double *v, const double *a, double *tau)
{
    for (long i = 0; i < count * n; i += n)
        function(q + i, v + i, a + i, tau + i);
}

// Three results of shape (count, n, n), one after the other. Pinocchio writes straight into them,
// column by column, and fills only one triangle of the third.
extern "C" void run_pinocchio_derivatives(void *made, long forward, long count, long n,
                                          const double *q, const double *v, const double *x,
                                          double *results)
{
    auto &[model, data] = *static_cast<std::pair<pinocchio::Model, pinocchio::Data> *>(made);
    for (long i = 0; i < count * n; i += n) {
        const auto result = [=](long k) {
            return Eigen::MatrixXd::Map(results + (k * count * n + i) * n, n, n);
        };
        const State qi(q + i, n), vi(v + i, n), xi(x + i, n);
        if (forward)
            pinocchio::computeABADerivatives(model, data, qi, vi, xi, result(0), result(1), result(2));
        else
            pinocchio::computeRNEADerivatives(model, data, qi, vi, xi, result(0), result(1), result(2));
    }
}

extern "C" void run_derivatives(Derivatives *function, long count, long n, const double *q,
                                const double *v, const double *x, double *results)
{
    for (long i = 0, apart = count * n * n; i < count * n; i += n, results += n * n)
        function(q + i, v + i, x + i, results, results + apart, results + 2 * apart);
}
