// Device memory, timing and CSR SpMV for the CUDA drivers.
#pragma once
#define DISABLE_CUSPARSE_DEPRECATED
#include <cublas_v2.h>
#include <cusparse.h>

#include <functional>

#include "system.hpp"

const double kOne = 1, kZero = 0;
const auto kNoTranspose = CUSPARSE_OPERATION_NON_TRANSPOSE;
const auto kValueType = CUDA_R_64F;
cusparseHandle_t sparse_handle;
cublasHandle_t blas_handle;
std::vector<void*> allocations;

template <class T = double>
T* allocate_array(size_t length, const T* input = nullptr) {
  T* pointer;
  CHECK(cudaMalloc(&pointer, std::max<size_t>(length, 1) * sizeof(T)));
  CHECK(input ? cudaMemcpy(pointer, input, length * sizeof(T), cudaMemcpyHostToDevice) : cudaMemset(pointer, 0, length * sizeof(T)));
  allocations.push_back(pointer);
  return pointer;
}
template <class T, class Allocator>
T* upload_array(const std::vector<T, Allocator>& host) {
  return allocate_array<T>(host.size(), host.data());
}

// Frees the arrays that were allocated during its lifetime.
struct AllocationScope {
  const size_t first_index = allocations.size();
  ~AllocationScope() {
    for (; allocations.size() > first_index; allocations.pop_back()) cudaFree(allocations.back());
  }
};

void create_library_handles() {
  CHECK(cusparseCreate(&sparse_handle));
  CHECK(cublasCreate(&blas_handle));
}

// Launches at least `thread_count` threads.
template <class... Parameters, class... Arguments>
void launch_kernel(void (*kernel)(Parameters...), size_t thread_count, Arguments... arguments) {
  kernel<<<(thread_count + 255) / 256, 256>>>(arguments...);
  CHECK(cudaGetLastError());
}

__device__ inline int get_thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// `prepare` runs before each run, and is not timed.
double measure_median_ms(const std::function<void()>& operation, int run_count, const std::function<void()>& prepare = [] {}) {
  std::vector<double> times;
  for (int i = 0; i < run_count; ++i) {
    prepare();
    CHECK(cudaDeviceSynchronize());
    double start = omp_get_wtime();
    operation();
    CHECK(cudaDeviceSynchronize());
    times.push_back((omp_get_wtime() - start) * 1e3);
  }
  std::sort(times.begin(), times.end());
  return times[run_count / 2];
}

cusparseSpMatDescr_t create_csr_descriptor(const BlockMatrix& a, int* row_offsets, int* columns, double* values) {
  cusparseSpMatDescr_t descriptor;
  CHECK(cusparseCreateCsr(&descriptor, a.row_count, a.row_count, a.columns.size(), row_offsets, columns, values, CUSPARSE_INDEX_32I,
                          CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
  return descriptor;
}

using LinearOperator = std::function<void(double*, double*)>;

// output = A input + beta output, where A has the pattern of `a`, and `values` may change between calls.
// x and y are only used for cuSPARSE's analysis.
LinearOperator create_csr_spmv(const BlockMatrix& a, double* values, const double* beta, double* x, double* y) {
  const auto algorithm = CUSPARSE_SPMV_ALG_DEFAULT;
  auto A = create_csr_descriptor(a, upload_array(a.row_offsets), upload_array(a.columns), values);
  cusparseDnVecDescr_t input_descriptor, output_descriptor;
  CHECK(cusparseCreateDnVec(&input_descriptor, a.row_count, x, kValueType));
  CHECK(cusparseCreateDnVec(&output_descriptor, a.row_count, y, kValueType));
  size_t size;
  CHECK(cusparseSpMV_bufferSize(sparse_handle, kNoTranspose, &kOne, A, input_descriptor, beta, output_descriptor, kValueType, algorithm,
                                &size));
  char* workspace = allocate_array<char>(size);
  CHECK(cusparseSpMV_preprocess(sparse_handle, kNoTranspose, &kOne, A, input_descriptor, beta, output_descriptor, kValueType, algorithm,
                                workspace));
  return [=](double* input, double* output) {
    CHECK(cusparseDnVecSetValues(input_descriptor, input));
    CHECK(cusparseDnVecSetValues(output_descriptor, output));
    CHECK(cusparseSpMV(sparse_handle, kNoTranspose, &kOne, A, input_descriptor, beta, output_descriptor, kValueType, algorithm, workspace));
  };
}
