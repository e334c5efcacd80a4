// Makes darcybench the linear solver of an unchanged OPM Flow 2022.10, through LD_PRELOAD. docs/flow.md is the manual.
//
// Flow's factory takes new preconditioners but no new solvers. So this file registers a preconditioner, and replaces
// Dune's LoopSolver::apply, a weak symbol in libopmsimulators, by one that passes it the whole solve.

#include <dlfcn.h>

#include <cstdlib>
#include <limits>
#include <sstream>
#include <tuple>

#include <dune/istl/bcrsmatrix.hh>
#include <dune/istl/owneroverlapcopy.hh>
#include <dune/istl/paamg/matrixhierarchy.hh>
#include <dune/istl/paamg/pinfo.hh>
#include <dune/istl/schwarz.hh>
#include <dune/istl/solvers.hh>
#include <opm/simulators/linalg/PreconditionerFactory.hpp>
#include <opm/simulators/linalg/PropertyTree.hpp>
#include <opm/simulators/linalg/WellOperators.hpp>

#include "session.hpp"

namespace darcybench {
namespace {

template <int B>
using Matrix = Dune::BCRSMatrix<Opm::MatrixBlock<double, B, B>>;
template <int B>
using Vector = Dune::BlockVector<Dune::FieldVector<double, B>>;

Session session;

template <int B>
class FlowPreconditioner final : public Dune::PreconditionerWithUpdate<Vector<B>, Vector<B>> {
 public:
  FlowPreconditioner(const Matrix<B>& matrix, std::string options) : matrix_(matrix), options_(std::move(options)) {}

  void solve_system(Vector<B>& x, const Vector<B>& rhs, double tolerance, int max_iterations,
                    Dune::InverseOperatorResult& output) {
    // Flow changes a pattern only by reallocating the matrix, so the indices are not read for each solve.
    const double* values = &(*matrix_[0].begin())[0][0];
    if (const Storage storage{values, matrix_.N(), matrix_.nonzeroes()}; storage != storage_) {
      std::ostringstream options;
      options.precision(std::numeric_limits<double>::max_digits10);
      options << "tol=" << tolerance << " max-iter=" << max_iterations << ' ' << options_;
      session.configure_solver(read_pattern(), options.str());
      storage_ = storage;
    }
    const darcybench_result result = session.solve_system(values, &rhs[0][0], &x[0][0]);
    output.clear();
    output.converged = result.status == DARCYBENCH_STATUS_CONVERGED;
    output.iterations = result.iterations + result.failed_iterations;
    output.reduction = result.residual;
  }

  void apply(Vector<B>&, const Vector<B>&) override {
    stop_simulation("the JSON file of --linear-solver must have \"solver\": \"loopsolver\"");
  }
  void pre(Vector<B>&, Vector<B>&) override {}
  void post(Vector<B>&) override {}
  void update() override {}
  Dune::SolverCategory::Category category() const override { return Dune::SolverCategory::sequential; }

 private:
  // The address of the values, the block row count and the block count.
  using Storage = std::tuple<const double*, size_t, size_t>;
  static_assert(sizeof(typename Matrix<B>::block_type) == B * B * sizeof(double));

  BlockPattern read_pattern() const {
    if (matrix_.nonzeroes() > std::numeric_limits<int32_t>::max()) {
      stop_simulation("the block count must be below 2^31, got " + std::to_string(matrix_.nonzeroes()));
    }
    BlockPattern pattern;
    pattern.block_size = B;
    pattern.column_indices.reserve(matrix_.nonzeroes());
    const auto* first_block = &*matrix_[0].begin();
    for (const auto& row : matrix_) {
      if (&*row.begin() != first_block + pattern.column_indices.size()) {
        stop_simulation("the rows of Flow's matrix are not contiguous in memory");
      }
      for (auto block = row.begin(); block != row.end(); ++block) pattern.column_indices.push_back(block.index());
      pattern.row_offsets.push_back(pattern.column_indices.size());
    }
    return pattern;
  }

  const Matrix<B>& matrix_;
  const std::string options_;
  Storage storage_{};
};

// Later options override earlier ones.
std::string join_options(const Opm::PropertyTree& properties, size_t pressure_index) {
  const char* environment_options = std::getenv("DARCYBENCH_OPTIONS");
  return "device=cpu threads=1 pressure-index=" + std::to_string(pressure_index) + ' ' +
         properties.get<std::string>("options", "") + ' ' + (environment_options ? environment_options : "");
}

// `CreatorType` tells the factory's sequential creators from its parallel ones.
template <class Factory, class CreatorType>
void register_refusal(const char* message) {
  Factory::addCreator("darcybench",
                      CreatorType([message](const auto&...) -> typename Factory::PrecPtr { stop_simulation(message); }));
}

template <class Operator>
using SequentialFactory = Opm::PreconditionerFactory<Operator, Dune::Amg::SequentialInformation>;
using Communication = Dune::OwnerOverlapCopyCommunication<int, int>;

template <class Operator>
void refuse_ranks() {
  using Factory = Opm::PreconditionerFactory<Operator, Communication>;
  register_refusal<Factory, typename Factory::ParCreator>(
      "the plug-in needs a single MPI rank; for more cores, set DARCYBENCH_OPTIONS=threads=N");
}

template <int B>
bool register_preconditioner() {
  using Factory = SequentialFactory<Dune::MatrixAdapter<Matrix<B>, Vector<B>, Vector<B>>>;
  const auto create = [](const auto& op, const Opm::PropertyTree& properties, const auto&, size_t pressure_index) {
    return std::make_shared<FlowPreconditioner<B>>(op.getmat(), join_options(properties, pressure_index));
  };
  Factory::addCreator("darcybench", typename Factory::Creator(create));

  using WellFactory = SequentialFactory<Opm::WellModelMatrixAdapter<Matrix<B>, Vector<B>, Vector<B>, false>>;
  register_refusal<WellFactory, typename WellFactory::Creator>(
      "the plug-in needs --matrix-add-well-contributions=true, since the matrix otherwise lacks the wells");
  refuse_ranks<Dune::OverlappingSchwarzOperator<Matrix<B>, Vector<B>, Vector<B>, Communication>>();
  refuse_ranks<Opm::WellModelGhostLastMatrixAdapter<Matrix<B>, Vector<B>, Vector<B>, true>>();
  return true;
}

// Runs libopmsimulators' own LoopSolver::apply, which Flow's CPR also uses for its pressure system.
template <int B>
void forward_to_dune(Dune::LoopSolver<Vector<B>>* solver, Vector<B>& x, Vector<B>& rhs,
                     Dune::InverseOperatorResult& output) {
  static const auto apply = reinterpret_cast<decltype(&forward_to_dune<B>)>(
      dlsym(RTLD_NEXT, ("_ZN4Dune10LoopSolverINS_11BlockVectorINS_11FieldVectorIdLi" + std::to_string(B) +
                        "EEESaIS3_EEEE5applyERS5_S7_RNS_21InverseOperatorResultE").c_str()));
  apply(solver, x, rhs, output);
}

}  // namespace
}  // namespace darcybench

// An explicit specialisation is a strong symbol, and cannot itself be a template.
#define DARCYBENCH_SUPPORT_BLOCK_SIZE(B)                                                                          \
  template <>                                                                                                     \
  void Dune::LoopSolver<darcybench::Vector<B>>::apply(domain_type& x, range_type& rhs, InverseOperatorResult& output) { \
    auto* preconditioner = dynamic_cast<darcybench::FlowPreconditioner<B>*>(_prec.get());                         \
    if (!preconditioner) return darcybench::forward_to_dune<B>(this, x, rhs, output);                             \
    preconditioner->solve_system(x, rhs, _reduction, _maxit, output);                                             \
  }                                                                                                               \
  static const bool is_registered_##B = darcybench::register_preconditioner<B>();

// Flow 2022.10 instantiates its solver for these.
DARCYBENCH_SUPPORT_BLOCK_SIZE(1)
DARCYBENCH_SUPPORT_BLOCK_SIZE(2)
DARCYBENCH_SUPPORT_BLOCK_SIZE(3)
DARCYBENCH_SUPPORT_BLOCK_SIZE(4)
DARCYBENCH_SUPPORT_BLOCK_SIZE(5)
DARCYBENCH_SUPPORT_BLOCK_SIZE(6)
