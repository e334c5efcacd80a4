// CPR-BiCGStab: one V-cycle of hypre's BoomerAMG on the pressure matrix, then cuSPARSE's multicolour ILU(0).
// HYPRE is the installation prefix of hypre 3.2 or later, built with CUDA and without MPI.
//   nvcc -O3 -std=c++17 -arch=native -Xcompiler -fopenmp hypre_cpr.cu -I HYPRE/include -L HYPRE/lib -lHYPRE
//        -lcusparse -lcublas -lcurand -o hypre_cpr
//   hypre_cpr A.mtx b.mtx BLOCK_SIZE TOL PRESSURE_INDEX [--runs=N]
// Prints a CSV row for each coarsest-level solver, with block and with scalar factors; times are medians of N warm runs (3 by default), with the data already
// on the device. setup_ms covers the weights, the pressure matrix and BoomerAMG's set-up; analyse_ms is cuSPARSE's analysis.
#include <HYPRE_parcsr_ls.h>
#include <_hypre_parcsr_mv.h>

#include <map>
#include <unordered_map>

#include "bicgstab.cuh"
#include "market.hpp"
#include "pressure_system.cuh"

// A caching allocator, without which cudaMalloc and cudaFree dominate hypre's set-up. Immediate reuse is safe, since
// hypre computes on one stream, which is ordered with the default stream.
namespace memory_pool {
std::multimap<size_t, void*> free_blocks;
std::unordered_map<void*, size_t> capacities;

void allocate_block(void** pointer, size_t size) {
  // The slack lets a block serve the next set-up, whose random coarsening changes the sizes slightly.
  const size_t capacity = size + size / 4 + 256;
  if (auto block = free_blocks.lower_bound(size); block != free_blocks.end() && block->first <= 2 * capacity) {
    *pointer = block->second;
    free_blocks.erase(block);
    return;
  }
  CHECK(cudaMalloc(pointer, capacity));
  capacities[*pointer] = capacity;
}

void release_block(void* pointer) { free_blocks.emplace(capacities.at(pointer), pointer); }
}  // namespace memory_pool

void initialize_hypre() {
  CHECK(HYPRE_Initialize());
  CHECK(hypre_SetUserDeviceMalloc(memory_pool::allocate_block));
  CHECK(hypre_SetUserDeviceMfree(memory_pool::release_block));
  CHECK(HYPRE_DeviceInitialize());
  CHECK(HYPRE_SetMemoryLocation(HYPRE_MEMORY_DEVICE));
  CHECK(HYPRE_SetExecutionPolicy(HYPRE_EXEC_DEVICE));
  CHECK(HYPRE_SetSpGemmUseVendor(0));
}

// A small system is bound by launches, and by the copy to the host that a direct coarsest solve makes in each cycle.
struct CoarsestSolver {
  const char* name;
  int relax_type, max_row_count;
};
constexpr int kGaussianElimination = 9, kL1Jacobi = 18, kExplicitInverse = 199;
constexpr CoarsestSolver kCoarsestSolvers[] = {
    {"elimination", kGaussianElimination, 9}, {"jacobi", kL1Jacobi, 9}, {"inverse", kExplicitInverse, 150}};

HYPRE_Solver create_boomeramg(const CoarsestSolver& coarsest) {
  constexpr int kPmis = 8, kExtendedPlusIMatrixForm = 17, kCoarsestLevel = 3;
  HYPRE_Solver amg;
  CHECK(HYPRE_BoomerAMGCreate(&amg));
  CHECK(HYPRE_BoomerAMGSetCoarsenType(amg, kPmis));
  CHECK(HYPRE_BoomerAMGSetInterpType(amg, kExtendedPlusIMatrixForm));
  CHECK(HYPRE_BoomerAMGSetPMaxElmts(amg, 4));
  CHECK(HYPRE_BoomerAMGSetStrongThreshold(amg, 0.1));
  CHECK(HYPRE_BoomerAMGSetRelaxType(amg, kL1Jacobi));
  CHECK(HYPRE_BoomerAMGSetCycleRelaxType(amg, coarsest.relax_type, kCoarsestLevel));
  CHECK(HYPRE_BoomerAMGSetMaxCoarseSize(amg, coarsest.max_row_count));
  CHECK(HYPRE_BoomerAMGSetRelaxWt(amg, 1.4));
  CHECK(HYPRE_BoomerAMGSetKeepTranspose(amg, 1));
  // One cycle, and no residual norms.
  CHECK(HYPRE_BoomerAMGSetMaxIter(amg, 1));
  CHECK(HYPRE_BoomerAMGSetTol(amg, 0));
  return amg;
}

class Cpr {
 public:
  explicit Cpr(const PressureSystem& system) : system(system) {
    matrix = hypre_ParCSRMatrixCreate(hypre_MPI_COMM_WORLD, system.cell_count, system.cell_count, nullptr, nullptr, 0, system.block_count, 0);
    CHECK(hypre_ParCSRMatrixInitialize_v2(matrix, HYPRE_MEMORY_DEVICE));
    CHECK(cudaMemcpy(hypre_CSRMatrixI(hypre_ParCSRMatrixDiag(matrix)), system.row_offsets, (system.cell_count + 1) * sizeof(int),
                     cudaMemcpyDeviceToDevice));
    CHECK(hypre_MatvecCommPkgCreate(matrix));
  }

  // Builds the hierarchy, and returns the median time of a warm set-up.
  double measure_setup_ms(const CoarsestSolver& coarsest, int run_count) {
    auto reset_solver = [&] {
      if (amg) CHECK(HYPRE_BoomerAMGDestroy(amg));
      amg = create_boomeramg(coarsest);
    };
    // These runs load the kernels and fill the pool.
    measure_median_ms([&] { build_hierarchy(); }, 3, reset_solver);
    const double setup_ms = measure_median_ms([&] { build_hierarchy(); }, run_count, reset_solver);
    select_fastest_cycle_spmv();
    return setup_ms;
  }

  // x = P x_p + ILU^-1 (r - A P x_p), where x_p = AMG^-1 W r
  void apply_preconditioner(const Ilu& ilu, double* r, double* x) {
    apply_pressure_cycle(r);
    launch_kernel(subtract_pressure_product, unknown_count, system, r, get_values(pressure_solution), second_stage_rhs);
    ilu.apply(second_stage_rhs, x);
    launch_kernel(add_pressure_correction, system.cell_count, system, get_values(pressure_solution), x);
  }

 private:
  static double* get_values(hypre_ParVector* vector) { return hypre_VectorData(hypre_ParVectorLocalVector(vector)); }

  hypre_ParVector* create_pressure_vector() const {
    hypre_ParVector* vector = hypre_ParVectorCreate(hypre_MPI_COMM_WORLD, system.cell_count, nullptr);
    CHECK(hypre_ParVectorInitialize_v2(vector, HYPRE_MEMORY_DEVICE));
    return vector;
  }

  void build_hierarchy() {
    hypre_CSRMatrix* local_matrix = hypre_ParCSRMatrixDiag(matrix);
    launch_kernel(sum_block_columns, unknown_count * system.block_size, system);
    launch_kernel(compute_weights, system.cell_count, system);
    launch_kernel(build_pressure_matrix, system.block_count, system, hypre_CSRMatrixJ(local_matrix), hypre_CSRMatrixData(local_matrix));
    CHECK(HYPRE_BoomerAMGSetup(amg, matrix, pressure_rhs, pressure_solution));
  }

  void apply_pressure_cycle(const double* r) {
    launch_kernel(restrict_residual, system.cell_count, system, r, get_values(pressure_rhs), get_values(pressure_solution));
    // Saves the SpMV of the first smoothing step.
    hypre_ParVectorAllZeros(pressure_solution) = 1;
    CHECK(HYPRE_BoomerAMGSolve(amg, matrix, pressure_rhs, pressure_solution));
  }

  // The fastest of hypre's own SpMV and cuSPARSE's two CSR algorithms.
  void select_fastest_cycle_spmv() {
    using Choice = std::pair<bool, cusparseSpMVAlg_t>;
    auto select_spmv = [](Choice choice) {
      CHECK(HYPRE_SetSpMVUseVendor(choice.first));
      CHECK(HYPRE_SetSpMVAlgorithm(choice.second));
    };
    std::map<double, Choice> choices_by_time;
    for (Choice choice : {Choice{true, CUSPARSE_SPMV_CSR_ALG1}, {true, CUSPARSE_SPMV_CSR_ALG2}, {false, CUSPARSE_SPMV_CSR_ALG2}}) {
      select_spmv(choice);
      // Any non-zero vector serves as the residual.
      choices_by_time[measure_median_ms([&] { apply_pressure_cycle(system.weights); }, 9)] = choice;
    }
    select_spmv(choices_by_time.begin()->second);
  }

  const PressureSystem system;
  const size_t unknown_count = size_t(system.cell_count) * system.block_size;
  double* second_stage_rhs = allocate_array(unknown_count);
  hypre_ParVector *pressure_rhs = create_pressure_vector(), *pressure_solution = create_pressure_vector();
  hypre_ParCSRMatrix* matrix;
  HYPRE_Solver amg = nullptr;
};

int main(int argc, char** argv) {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  const int run_count = extract_run_count(arguments);
  if (arguments.size() != 5) exit_with_error("usage: hypre_cpr A.mtx b.mtx BLOCK_SIZE TOL PRESSURE_INDEX [--runs=N]");
  const int block_size = atoi(arguments[2].c_str()), pressure = parse_pressure_index(arguments[4], block_size);
  BlockMatrix a = read_matrix(arguments[0], block_size);
  auto rhs = read_vector(arguments[1], a.count_unknowns());
  sort_rows(a, rhs, compute_colours(a));
  const std::vector<int> equation_rows = pivot_rows(a, rhs);

  create_library_handles();
  initialize_hypre();
  Bicgstab bicgstab(a, rhs, atof(arguments[3].c_str()), run_count);
  Cpr cpr(upload_pressure_system(a, equation_rows, pressure));
  printf("%s,setup_ms\n", kCsvHeader);
  for (const std::string variant : {"bsr-colour", "csr-colour"}) {
    const AllocationScope scope;
    const Ilu ilu = create_ilu(a, variant);
    auto precondition = [&](double* r, double* x) { cpr.apply_preconditioner(ilu, r, x); };
    for (const CoarsestSolver& coarsest : kCoarsestSolvers) {
      const double setup_ms = cpr.measure_setup_ms(coarsest, run_count);
      const ResultRow names{"hypre-" + variant + "-" + coarsest.name, arguments[0], "", "cpr"};
      print_row(bicgstab.measure_solve(names, precondition, &ilu, kMaxCprIterations), "," + std::to_string(setup_ms));
    }
  }
}
